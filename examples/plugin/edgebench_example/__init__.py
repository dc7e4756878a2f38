"""A backend and a task for edgebench. Devices load this file too, so it imports nothing."""
