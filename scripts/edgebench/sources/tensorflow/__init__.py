"""Keras, SavedModel and TFLite."""
