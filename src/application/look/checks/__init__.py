"""Checks a finding against the machine. Nothing here changes anything or makes a network connection."""
