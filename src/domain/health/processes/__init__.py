"""What a service's processes and sockets show about it. Readings come in as values, and nothing here reads."""
