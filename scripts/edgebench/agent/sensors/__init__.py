"""The state of a device while it is timed: load, memory, clocks, heat and power."""
