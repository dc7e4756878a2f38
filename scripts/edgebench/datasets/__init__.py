"""Data sets, and their preparation as input tensors."""
