"""What a service is: its identity, what its supervisor reports, its runs and its restarts."""
