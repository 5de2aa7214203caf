"""Alerts: checking for news, queueing and sending it, muting it, and scheduling the checks."""
