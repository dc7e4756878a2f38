"""An entry of `datasets` becomes a Dataset."""

from pathlib import Path
from typing import Any

from edgebench.datasets.ultralytics import DataYaml, nearby
from edgebench.errors import ConfigError, Failed
from edgebench.study.config import existing_path
from edgebench.study.entities import Dataset

KINDS = ("images", "arrays", "yolo", "example")


def task_of(entry: dict[str, Any]) -> str:
    return entry.get("task", "detection" if "yolo" in entry else "classification")


def build_dataset(where: str, entry: dict[str, Any], folders: list[Path]) -> Dataset:
    _check_keys(where, entry)
    detects = task_of(entry) == "detection"
    is_folder = {
        "images": True,
        "arrays": False,
        "yolo": False,
        "calibration": "arrays" not in entry,
        "labels": None if detects else False,  # YOLO's are a folder, and COCO's a file
    }
    files = {
        key: existing_path(entry[key], folders, f"{where}.{key}", is_folder[key])
        for key in is_folder
        if key in entry
    }
    has_yolo_labels = "labels" in files and files["labels"].is_dir()
    if "format" in entry and not (has_yolo_labels or "yolo" in files):
        raise ConfigError(f"{where}.format: this is for a folder of YOLO labels.")
    reading: dict[str, Any] = {key: entry[key] for key in ("columns", "format") if key in entry}
    watched = list(files.values())
    try:
        if "yolo" in files:
            watched += DataYaml.read(files["yolo"]).watched()
        elif has_yolo_labels:
            counts = (each.keypoint_values for each in nearby(files["labels"]))
            reading["keypoint_values"] = list(filter(None, counts))
    except Failed as error:
        raise ConfigError(f"{where}: {error}.") from None
    return Dataset(
        task_of(entry), files, entry.get("example"), entry.get("limit"), reading, watched
    )


def _check_keys(where: str, entry: dict[str, Any]) -> None:
    if sum(kind in entry for kind in KINDS) != 1:
        raise ConfigError(f"{where}: give one of `images`, `arrays`, `yolo` and `example`.")
    detects = task_of(entry) == "detection"
    if detects and not entry.keys() & {"images", "yolo"}:
        raise ConfigError(f"{where}: detection needs `images` or `yolo`.")
    if "yolo" in entry and not detects:
        raise ConfigError(f"{where}.task: a `yolo` data set is for detection.")
    for key in entry.keys() & {"labels", "calibration"} if "example" in entry else ():
        raise ConfigError(f"{where}.{key}: an example brings its own.")
    if "yolo" in entry and "labels" in entry:
        raise ConfigError(f"{where}.labels: a `yolo` data set brings its own.")
    if "arrays" in entry and "labels" in entry:
        raise ConfigError(f"{where}.labels: save them in the .npz file, as an array `labels`.")
    if "columns" in entry and (detects or "labels" not in entry):
        raise ConfigError(f"{where}.columns: this is for a table under `labels`.")
