"""The `edgebench` command, which sets a study up. Snakemake does the work."""
