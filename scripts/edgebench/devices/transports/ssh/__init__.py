"""The system's OpenSSH client, as the way to a board."""
