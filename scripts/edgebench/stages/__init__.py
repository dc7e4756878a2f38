"""One module for each rule, under the rule's name. docs/architecture.md shows their order."""
