"""Everything that meets the outside world."""
