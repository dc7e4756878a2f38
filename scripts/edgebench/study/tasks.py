"""Which task an entry of the config is for, and the keys that tasks add to the schema."""

import copy
from collections.abc import Mapping
from typing import Literal

from edgebench.api.task import Json, Task
from edgebench.errors import ConfigError
from edgebench.study.config.validation import SCHEMA, validate
from edgebench.tasks.registry import DEFAULT_TASK, TASKS

Section = Literal["dataset", "model"]


def keys_of(task: Task, section: Section) -> Mapping[str, Json]:
    return task.dataset_keys if section == "dataset" else task.model_keys


def schema_with_tasks() -> Json:
    schema, tasks = copy.deepcopy(SCHEMA), TASKS.loadable().values()
    schema["$defs"]["dataset"]["properties"]["task"]["enum"] = list(TASKS)
    section: Section
    for section in ("dataset", "model"):
        meanings: dict[str, list[Json]] = {}
        for key, meaning in (pair for task in tasks for pair in keys_of(task, section).items()):
            if meaning not in meanings.setdefault(key, []):
                meanings[key].append(meaning)
        # Where two tasks differ on a key, `check_keys` holds it to the right one's schema.
        for key, (first, *others) in meanings.items():
            schema["$defs"][section]["properties"].setdefault(key, {} if others else first)
    return schema


def implied_task(entry: Json) -> Task | None:
    tasks = TASKS.loadable().values()
    return next((task for task in tasks if entry.keys() & set(task.implied_by)), None)


def task_of(entry: Json) -> Task:
    """Of a data set, or of a model that has none."""
    return TASKS[entry["task"]] if "task" in entry else implied_task(entry) or TASKS[DEFAULT_TASK]


def check_keys(task: Task, section: Section, entry: Json, where: str) -> None:
    own = keys_of(task, section)
    for key in entry:
        if key not in own and key not in SCHEMA["$defs"][section]["properties"]:
            owner = next(t for t in TASKS.loadable().values() if key in keys_of(t, section))
            raise ConfigError(f"{where}.{key}: this is for {_in_place_of(task, owner, section)}.")
    validate(entry, {"$defs": SCHEMA["$defs"], "properties": own}, [where])


def _in_place_of(task: Task, owner: Task, section: Section) -> str:
    if section == "dataset":
        return f"`task: {owner.name}`"
    if needed := next((key for key in owner.implied_by if key in owner.model_keys), None):
        return f"{owner.noun}, which needs `{needed}`"
    return f"{owner.noun}, and the model's task is {task.name}"
