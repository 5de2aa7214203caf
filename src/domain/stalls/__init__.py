"""When an agent is stuck, whom to ask, and what to tell them."""
