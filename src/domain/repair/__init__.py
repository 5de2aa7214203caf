"""What a repair is, when it is allowed, and whether it worked."""
