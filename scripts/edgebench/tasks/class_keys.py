"""The config's keys of every task that has classes. No heavy imports: the Snakefile loads this."""

from pathlib import Path
from typing import TypedDict

from edgebench.api.task import FindPath, Json

DATASET_KEYS: dict[str, Json] = {
    "classes": {
        "description": "The names of the classes in order, or a file that lists them.",
        "type": ["array", "string"],
        "format": "host-path",
        "minItems": 1,
        "minLength": 1,
        "items": {
            "title": "a class name (YAML takes yes, no, on and off for true and false unless "
            "they are quoted)",
            "type": ["string", "integer"],
        },
    }
}
MODEL_KEYS: dict[str, Json] = DATASET_KEYS | {
    "background": {
        "description": "Where the model has a class that stands for none of the data set's.",
        "enum": ["first", "last", "none"],
    }
}


class ClassSettings(TypedDict):
    """How a data set's labels become a model's class indices."""

    # Each is a list of names in order, or the path of a file that holds one.
    of_dataset: list[str] | str | None
    of_model: list[str] | str | None
    background: str | None  # first, last or none


def class_settings(entry: Json, dataset: Json, find: FindPath, where: str) -> ClassSettings:
    def classes(given: Json, place: str) -> list[str] | str | None:
        named = given.get("classes")
        if isinstance(named, str):
            return str(find(named, where=f"{place}.classes"))
        return named and [str(name) for name in named]

    return {
        "of_dataset": classes(dataset, f"datasets.{entry.get('dataset')}"),
        "of_model": classes(entry, where),
        "background": entry.get("background"),
    }


def class_files(settings: ClassSettings) -> list[Path]:
    named = settings["of_dataset"], settings["of_model"]
    return [Path(each) for each in named if isinstance(each, str)]
