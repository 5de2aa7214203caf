"""Looks at the processes, sockets and disks behind the services. Nothing here changes anything or connects."""
