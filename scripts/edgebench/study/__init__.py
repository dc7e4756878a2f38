"""Config to variants, paths and jobs. The Snakefile loads this: no heavy imports."""
