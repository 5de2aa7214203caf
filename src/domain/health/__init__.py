"""Signs of bad health that are measured, not read from a log: processes, sockets, disks and probes."""
