"""This machine: the Host port, the clock, and what is asked through Host."""
