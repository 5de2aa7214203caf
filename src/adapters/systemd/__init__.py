"""The Supervisor port for systemd."""
