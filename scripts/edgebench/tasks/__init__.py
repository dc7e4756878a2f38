"""One folder for each task: labels, postprocessing, metric, loss for the search, and figures."""
