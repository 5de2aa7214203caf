"""The one flow behind the table, triage and checks: list, inspect, read the logs, diagnose."""
