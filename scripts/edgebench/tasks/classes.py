"""Turns a data set's labels into the class indices of one model."""

from typing import NamedTuple

import numpy as np

from edgebench.api.tensors import Array
from edgebench.datasets.class_matching import (
    Indices,
    Matching,
    describe_classes,
    seems_to_have_background,
)
from edgebench.datasets.classes import ClassList, read_classes
from edgebench.datasets.labels import Labels
from edgebench.tasks.class_keys import ClassSettings


class Matched(NamedTuple):
    indices: Indices  # among all of the model's classes
    names: list[str] | None  # for each of the model's class indices
    background: int | None
    notes: list[str]

    def translate(self, labels: Labels, positions: Array) -> Array:
        table = [self.indices.get(n, -1) for n in range(len(labels.texts))]
        return np.array(table, np.int32)[positions]


def class_lists(
    labels: Labels, settings: ClassSettings
) -> tuple[ClassList | None, ClassList | None]:
    """The data set's and the model's."""
    return (
        read_classes(settings["of_dataset"] or labels.classes_file, "data set"),
        read_classes(settings["of_model"], "model"),
    )


def match_classes(
    labels: Labels,
    of_dataset: ClassList | None,
    of_model: ClassList | None,
    outputs: int | None,
    background: str | None,
) -> Matched:
    """`outputs` is None where the model's outputs do not show how many classes it has."""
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
        return Matched(shifted, names and ["background", *names], 0, notes)
    if side == "last":
        return Matched(indices, names and [*names, "background"], model.count, notes)
    return Matched(indices, names, None, notes)


def names_of_model(settings: ClassSettings, classes: int | None) -> list[str] | None:
    """For a model without a data set."""
    names = read_classes(settings["of_model"], "model")
    return names.shown() if names and len(names) == classes else None
