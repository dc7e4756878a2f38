"""Statistics, findings and decisions: everything that is concluded from the measurements."""
