"""Runs jobs, and knows nothing of models: the wrapper, records, environments, Snakemake."""
