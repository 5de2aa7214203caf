"""From raw log lines to events."""
