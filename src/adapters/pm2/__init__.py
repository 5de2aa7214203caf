"""The Supervisor port for pm2."""
