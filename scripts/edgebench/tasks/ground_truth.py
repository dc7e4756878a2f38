"""Turns a data set's labels into the class indices of one model."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from edgebench.datasets.class_matching import (
    Indices,
    Matching,
    describe_classes,
    seems_to_have_background,
)
from edgebench.datasets.classes import MOST_CLASSES, ClassList, read_classes
from edgebench.datasets.labels import Labels
from edgebench.datasets.settings import ClassSettings
from edgebench.errors import Failed

COCO_CATEGORIES, COCO_LAST_ID = 80, 90


@dataclass
class Truth:
    class_names: list[str] | None  # for each of the model's class indices
    labels: list[int] | None  # the model's class index of each test sample
    objects: Any  # None, or an array of labels.OBJECT sorted by image, with the model's indices
    background: int | None  # a classifier's index that is never an answer
    notes: list[str]


class _Matched(NamedTuple):
    indices: Indices  # among all of the model's classes
    names: list[str] | None
    background: int | None
    notes: list[str]


def match_truth(
    listed: dict[str, Any], settings: ClassSettings, model_classes: int | None
) -> Truth:
    """`model_classes` is None for a detector whose outputs do not show it."""
    labels = Labels(**listed["labels"]) if listed["labels"] else Labels("none", "")
    detects = listed["task"] == "detection"
    of_dataset = read_classes(settings["of_dataset"] or labels.classes_file, "data set")
    of_model = read_classes(settings["of_model"], "model")
    if settings["category_ids"] and of_model and of_model.numbers:
        matched = _by_class(labels, of_dataset, of_model.at_numbers(), model_classes, "none")
    elif settings["category_ids"] or _fits_coco_ids(labels, of_model or of_dataset, model_classes):
        matched = _by_id(labels, model_classes)
    else:
        background = settings["background"] or ("none" if detects else None)
        matched = _by_class(labels, of_dataset, of_model, model_classes, background)

    indices = np.array([matched.indices.get(n, -1) for n in range(len(labels.texts))], np.int32)
    truth = Truth(matched.names, None, None, None if detects else matched.background, matched.notes)
    if labels.of_samples is not None:
        truth.labels = indices[labels.of_samples].tolist()
    if labels.objects is not None:
        truth.objects = labels.unpacked()
        truth.objects["label"] = indices[truth.objects["label"]]
    return truth


def _by_class(
    labels: Labels,
    of_dataset: ClassList | None,
    of_model: ClassList | None,
    outputs: int | None,
    background: str | None,
) -> _Matched:
    order, notes = of_model or of_dataset, []
    if background is None and seems_to_have_background(outputs, order, labels.span() == outputs):
        background = "first"
        notes.append(
            f"The first of the model's {outputs:,} classes is taken as the background; "
            "if it is not, set `background` to last or none."
        )
    side = None if background == "none" else background
    model = describe_classes(outputs, order, side, is_own_list=bool(of_model))
    matching = Matching(labels, of_dataset, model)
    indices = matching.indices(translates=bool(of_dataset and of_model))
    names, notes = matching.names, notes + model.notes + matching.notes
    if side == "first":
        shifted = {n: index + 1 for n, index in indices.items()}
        return _Matched(shifted, names and ["background", *names], 0, notes)
    if side == "last":
        return _Matched(indices, names and [*names, "background"], model.count, notes)
    return _Matched(indices, names, None, notes)


def _fits_coco_ids(labels: Labels, order: ClassList | None, outputs: int | None) -> bool:
    """TensorFlow's detectors have 90 classes, torchvision's 91 and DETR 92."""
    ids = labels.ids or [0]
    return (
        (len(ids), ids[-1]) == (COCO_CATEGORIES, COCO_LAST_ID)
        and outputs in range(COCO_LAST_ID, COCO_LAST_ID + 3)
        and (not order or len(order) == COCO_CATEGORIES)
    )


def _by_id(labels: Labels, outputs: int | None) -> _Matched:
    ids = labels.ids
    if ids is None:
        if labels.texts:
            raise Failed(
                f"{labels.source} has no category ids; in place of `category_ids`, give the "
                "model `classes`, with an entry for each of its indices"
            )
        return _Matched({}, None, None, [])
    first = int(outputs == ids[-1] and ids[0] > 0)  # the model has no place for an id of 0
    count = outputs or ids[-1] + 1
    if ids[-1] - first >= min(count, MOST_CLASSES):
        limit = f"the model has {outputs:,} classes" if outputs else "no model has as many classes"
        raise Failed(f"the category ids of {labels.source} run to {ids[-1]:,}, but {limit}")
    named = dict(zip(ids, labels.texts, strict=True))
    return _Matched(
        {n: each - first for n, each in enumerate(ids)},
        [named.get(index + first, f"class {index}") for index in range(count)],
        None,
        [f"The model's {count} classes are taken as the category ids from {first} on."],
    )
