"""config.toml."""
