"""See, diagnose and safely repair pm2 and systemd services."""

__version__ = "0.1.0"
