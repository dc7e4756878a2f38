"""Other ways to write an operator, for the toolchains that refuse or misread one of its forms."""
