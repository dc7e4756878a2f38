"""An entry of `models` becomes a Model."""

from functools import partial
from pathlib import Path
from typing import Any, cast

from edgebench.api.source import FindPath, Source
from edgebench.errors import ConfigError
from edgebench.sources.registry import identify
from edgebench.study.config import existing_path
from edgebench.study.datasets import task_of
from edgebench.study.entities import Model
from edgebench.study.precisions import pins_of
from edgebench.study.validation import require_known
from edgebench.tasks.settings import DetectorLayout, Selection

DEFAULT_MAX_DROP = 0.01
LAYOUT_DEFAULTS = {"heads": None, "box_units": "pixels", "box_order": "xyxy"}
SELECTION_DEFAULTS = {"confidence": 0.001, "nms_iou": 0.65, "max_detections": 300}
DECODERS = ("yolox", "yolov5", "yolov8", "darknet", "boxes")
# The keys that only some decoders read; None is a function of the user's.
READ_BY = {
    "heads": ("darknet",),
    "box_order": ("boxes",),
    "box_units": ("yolov5", "yolov8", "boxes"),
    "nms_iou": ("yolox", "yolov5", "yolov8", "darknet", None),
}

Config = dict[str, Any]


def build_model(name: str, config: Config, folders: list[Path]) -> Model:
    entry, where = config["models"][name], f"models.{name}"
    find_path = partial(existing_path, folders=folders)
    dataset_name, dataset = entry.get("dataset"), {}
    if dataset_name:
        require_known(dataset_name, config.get("datasets", {}), f"{where}.dataset")
        dataset = config["datasets"][dataset_name]
    source = identify(entry, find_path, where)
    detector = _detector({"decode": source.decode} | entry, find_path, where)
    if dataset:
        _check_fit(entry, dataset, detector is not None, where)
    if "constants" in entry and source.formats[0] != "onnx":
        raise ConfigError(
            f"{where}.constants: this is for an ONNX file; fix the value in the model."
        )
    preprocess = entry.get("preprocess", {})
    return Model(
        source=source,
        dataset=dataset_name,
        shape={
            "batch": entry.get("batch"),
            "shapes": entry.get("shapes", {}),
            "size": preprocess.get("size"),
            "layout": preprocess.get("layout"),
        },
        preprocess=preprocess,
        classes={
            "of_dataset": _classes(dataset, find_path, f"datasets.{dataset_name}"),
            "of_model": _classes(entry, find_path, where),
            "background": entry.get("background"),
            "category_ids": entry.get("category_ids", False),
        },
        scores=entry.get("scores"),
        detector=detector,
        selection=cast(Selection, _given(entry, SELECTION_DEFAULTS)) if detector else None,
        max_drop=entry.get("max_drop", config.get("max_drop", DEFAULT_MAX_DROP)),
        expected_quality=entry.get("expected_quality"),
        constants=entry.get("constants", {}),
        pinned=pins_of(entry),
        requirements=_requirements(config, entry),
    )


def generated_model(source: Source) -> Model:
    """One that brings its own shapes, and has no data and no task."""
    return Model(
        source=source,
        dataset=None,
        shape={"batch": None, "shapes": {}, "size": None, "layout": None},
        preprocess={},
        classes={"of_dataset": None, "of_model": None, "background": None, "category_ids": False},
        scores=None,
        detector=None,
        selection=None,
        max_drop=DEFAULT_MAX_DROP,
        expected_quality=None,
        is_generated=True,
    )


def _requirements(config: Config, entry: Config) -> dict[str, float]:
    """A model's own come over the study's, and null lifts one."""
    stated = config.get("requirements", {}) | entry.get("requirements", {})
    return {key: limit for key, limit in stated.items() if limit is not None}


def _classes(entry: Config, find_path: FindPath, where: str) -> list[str] | str | None:
    classes = entry.get("classes")
    if isinstance(classes, str):
        return str(find_path(classes, where=f"{where}.classes"))
    return classes and [str(name) for name in classes]


def _detector(entry: Config, find_path: FindPath, where: str) -> DetectorLayout | None:
    if entry["decode"] is None:
        for key in entry.keys() & {*LAYOUT_DEFAULTS, *SELECTION_DEFAULTS, "category_ids"}:
            raise ConfigError(f"{where}.{key}: this is for a detector, which needs `decode`.")
        return None
    for key in entry.keys() & {"scores"}:
        raise ConfigError(f"{where}.{key}: this is for a classifier, and the model has `decode`.")
    text, _, decode = entry["decode"].rpartition(":")
    if not text:
        require_known(decode, [*DECODERS, "file.py:function"], f"{where}.decode")
    for key in entry.keys() & READ_BY.keys():
        if (None if text else decode) not in READ_BY[key]:
            raise ConfigError(
                f"{where}.{key}: this has no effect with `decode: {entry['decode']}`."
            )
    file = str(find_path(text, where=f"{where}.decode")) if text else None
    return cast(DetectorLayout, {"decode": decode, "file": file, **_given(entry, LAYOUT_DEFAULTS)})


def _given(entry: Config, defaults: Config) -> Config:
    return {key: entry.get(key, default) for key, default in defaults.items()}


def _check_fit(entry: Config, dataset: Config, detects: bool, where: str) -> None:
    named = f"the data set {entry['dataset']!r}"
    if detects and task_of(dataset) != "detection":
        raise ConfigError(f"{where}: this is a detector, so {named} needs `task: detection`.")
    if not detects and task_of(dataset) == "detection":
        raise ConfigError(
            f"{where}: {named} is for detection, so the model needs `decode`: "
            f"{', '.join(DECODERS)} or file.py:function."
        )
    if "arrays" in dataset and "preprocess" in entry:
        raise ConfigError(f"{where}.preprocess: {named} has arrays, which are fed as they are.")
