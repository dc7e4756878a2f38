"""Which node lost the accuracy: a variant's roundings, replayed on the reference graph."""
