"""NVIDIA's Jetson modules."""
