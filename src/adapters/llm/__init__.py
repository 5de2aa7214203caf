"""The Reviewer port over a host's model access. Any plain callable is a Reviewer as it is."""
