"""An entry of `datasets` becomes a Dataset."""

from pathlib import Path
from typing import Any

from edgebench.errors import ConfigError
from edgebench.study.config import existing_path
from edgebench.study.entities import Dataset

KINDS = ("images", "arrays", "example")


def task_of(entry: dict[str, Any]) -> str:
    return entry.get("task", "classification")


def build_dataset(where: str, entry: dict[str, Any], folders: list[Path]) -> Dataset:
    if sum(kind in entry for kind in KINDS) != 1:
        raise ConfigError(f"{where}: give one of `images`, `arrays` and `example`.")
    detects = task_of(entry) == "detection"
    if detects and "images" not in entry:
        raise ConfigError(f"{where}: detection needs `images`.")
    for key in entry.keys() & {"labels", "calibration"} if "example" in entry else ():
        raise ConfigError(f"{where}.{key}: an example brings its own.")
    if "arrays" in entry and "labels" in entry:
        raise ConfigError(f"{where}.labels: save them in the .npz file, as an array `labels`.")
    is_folder = {
        "images": True,
        "arrays": False,
        "calibration": "images" in entry,
        "labels": None if detects else False,  # YOLO's are a folder, and COCO's a file
    }
    files = {
        key: existing_path(entry[key], folders, f"{where}.{key}", is_folder[key])
        for key in is_folder
        if key in entry
    }
    return Dataset(task_of(entry), files, entry.get("example"), entry.get("limit"))
