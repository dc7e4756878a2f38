"""The code behind the edgebench workflow; docs/architecture.md is its map."""
