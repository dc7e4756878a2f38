"""The wrapper that every rule runs through: records, locks, time limits, environments."""
