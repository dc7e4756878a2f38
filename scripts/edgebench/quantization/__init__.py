"""Lower precisions of a float graph: recipes, the search for `auto`, and what each node loses."""
