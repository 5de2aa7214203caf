"""Questions about the machine itself, asked through Host."""
