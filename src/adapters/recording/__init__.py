"""Recordings: the file, and a Host that fills or replays one."""
