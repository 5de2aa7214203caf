"""Probes, heartbeats and extra logs, which the operator sets for a service in config.toml."""
