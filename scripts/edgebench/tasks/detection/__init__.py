"""From a detector's raw outputs to its average precision."""
