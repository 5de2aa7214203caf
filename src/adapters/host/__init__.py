"""The Host and Clock ports: this machine, a recorder and a replayer."""
