"""The ways to a device: a pipe to this machine, or SSH."""
