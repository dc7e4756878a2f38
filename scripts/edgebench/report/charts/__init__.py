"""The charts. Each draws on a figure that is as wide as the text."""
