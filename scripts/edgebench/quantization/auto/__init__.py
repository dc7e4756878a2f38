"""INT8 within a budget: how the ranges are found, and which nodes stay in float."""
