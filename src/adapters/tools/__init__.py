"""The agent tools, defined once for Hermes, MCP and plain function calling."""
