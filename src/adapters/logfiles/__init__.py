"""Logs kept in plain files, for any supervisor."""
