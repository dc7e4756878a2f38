"""Small networks drawn from a seed, out of the operators and odd forms that real ones have."""
