"""The `nurse` command."""
