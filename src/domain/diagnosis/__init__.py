"""From events and exit facts to ranked findings."""
