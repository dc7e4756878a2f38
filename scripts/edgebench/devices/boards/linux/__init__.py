"""Any Linux machine."""
