"""Sets a document on A4 pages: blocks become strips, and strips are stacked into pages."""
