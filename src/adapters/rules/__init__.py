"""Rule files: the built-in ones and the operator's."""
