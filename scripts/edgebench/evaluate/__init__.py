"""Task metrics, statistics and findings."""
