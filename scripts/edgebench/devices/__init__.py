"""How to reach a device, and what it is."""
