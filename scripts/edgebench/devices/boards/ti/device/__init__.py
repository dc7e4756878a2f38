"""What runs on the board, with Python 3.6."""
