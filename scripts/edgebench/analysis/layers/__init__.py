"""Where a variant's time goes: its profiled layers, their work, and the device's peaks."""
