"""What the runtime tells of a model on the device: its operators, and their times."""
