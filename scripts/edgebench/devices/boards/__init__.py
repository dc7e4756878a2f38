"""A folder for each kind of board: spec.py for the host, and device/ for the agent."""
