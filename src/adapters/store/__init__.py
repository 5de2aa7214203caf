"""The files in the state folder, and the reading of any file within limits."""
