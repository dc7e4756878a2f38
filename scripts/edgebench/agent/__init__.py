"""What runs on a device. Needs only Python 3.6, numpy and the runtime itself."""
