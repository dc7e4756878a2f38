"""What each kind of board tells about itself, and what can be set on it."""
