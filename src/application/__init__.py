"""The use cases, written against ports alone."""
