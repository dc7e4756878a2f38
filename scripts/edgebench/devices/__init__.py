"""How the host reaches a device, and what it knows of each kind of board."""
