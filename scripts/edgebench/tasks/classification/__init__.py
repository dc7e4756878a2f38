"""From a classifier's scores to its accuracy."""
