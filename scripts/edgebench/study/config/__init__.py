"""From YAML to a Study: load, validate, and resolve, with a module for each section."""
