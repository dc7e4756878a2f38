"""The figures. Each draws on a canvas, so a page and an image file show the same thing."""
