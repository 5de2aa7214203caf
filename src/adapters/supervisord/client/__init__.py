"""Finds the daemon, reads its configuration and asks it over its socket."""
