"""Acts on containers, and tells which of them an action or another service's command takes down."""
