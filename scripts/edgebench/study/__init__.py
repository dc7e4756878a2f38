"""Config to variants and jobs. The Snakefile loads this: no heavy imports."""
