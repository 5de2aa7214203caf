"""The operator's config.toml."""
