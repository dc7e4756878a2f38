"""Fakes for TI's edgeai-tidl-tools on the host, and for its runtimes on a board."""
