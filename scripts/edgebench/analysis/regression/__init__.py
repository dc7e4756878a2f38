"""The regression gate: what has become worse since an earlier summary.csv, and what changed."""
