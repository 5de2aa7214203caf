"""Asks the engine, and parses its answers into values. Whatever is particular to one engine's answers is here."""
