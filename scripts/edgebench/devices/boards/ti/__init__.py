"""TI's K3 boards."""
