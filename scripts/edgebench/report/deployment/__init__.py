"""The folder that a team takes away: the recommended build, and what runs it."""
