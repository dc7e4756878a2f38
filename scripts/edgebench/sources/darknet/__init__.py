"""Darknet detectors: a cfg and its weights, as AlexeyAB/darknet reads them."""
