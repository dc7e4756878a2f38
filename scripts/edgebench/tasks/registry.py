"""The tasks by name: those in entry_points.txt, and those of installed packages."""

from edgebench.api.plugins import Registry
from edgebench.api.task import Task

TASKS: Registry[Task] = Registry("tasks", Task)
DEFAULT_TASK = "classification"
