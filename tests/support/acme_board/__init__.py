"""A kind of board in a package of its own, with an NPU whose clock and load are files."""
