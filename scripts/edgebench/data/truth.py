"""Turns a data set's labels into the class indices of one model."""

import re
from dataclasses import dataclass
from typing import Any

import numpy as np

from edgebench.data.class_files import read_classes
from edgebench.data.classes import ClassList
from edgebench.data.labels import Labels
from edgebench.data.settings import ClassSettings
from edgebench.data.text import whole_number
from edgebench.errors import Failed

IMAGENET_WITH_BACKGROUND = 1001
COCO_CATEGORIES, COCO_LAST_ID = 80, 90


@dataclass
class Truth:
    class_names: list[str] | None  # for each of the model's class indices
    labels: list[int] | None  # the model's class index of each test sample
    objects: Any  # None, or an array of labels.OBJECT sorted by image, with the model's indices
    background: int | None  # a classifier's index that is never an answer
    notes: list[str]


def match_truth(
    listed: dict[str, Any], settings: ClassSettings, model_classes: int | None
) -> Truth:
    """`model_classes` is None for a detector whose outputs do not show it."""
    labels = Labels(**listed["truth"]) if listed["truth"] else Labels("none", "")
    detects = listed["task"] == "detection"
    matching = _Matching(labels, settings, model_classes, detects)
    indices = np.array([matching.indices.get(n, -1) for n in range(len(labels.texts))], np.int32)
    of_samples = objects = None
    if labels.of_samples is not None:
        of_samples = indices[labels.of_samples].tolist()
    if labels.objects is not None:
        objects = labels.unpack()
        objects["label"] = indices[objects["label"]]
    return Truth(matching.names, of_samples, objects, matching.background, matching.notes)


class _Matching:
    """Works among the model's real classes, and makes room for a background class last."""

    def __init__(
        self, labels: Labels, settings: ClassSettings, outputs: int | None, detects: bool
    ) -> None:
        self._labels, self._outputs, self._detects = labels, outputs, detects
        self._of_dataset = read_classes(settings["of_dataset"] or labels.classes_file, "data set")
        self._of_model = read_classes(settings["of_model"], "model")
        self._order = self._of_model or self._of_dataset
        self._used = {n: place for n, place in enumerate(labels.places) if place}
        self._numbers = self._as_numbers()
        self.notes: list[str] = []
        self.names: list[str] | None = None
        self.background: int | None = None
        self.indices: dict[int, int] = {}  # for each of the labels that is used
        if settings["category_ids"] or self._has_room_for_coco_ids():
            self._match_ids(is_guess=not settings["category_ids"])
            return
        self._side = self._background_side(settings["background"])
        self._count = outputs - bool(self._side) if outputs else None
        self._lists_background = False
        if self._order:
            self._order = self._real_classes(self._order)
            self._count = len(self._order)
            self.names = [names[0] for names in self._order.classes]
        if self._used:
            self.indices = self._match_labels()
        if self._side:
            self._add_background()

    def _as_numbers(self) -> dict[int, int] | None:
        """The labels as indices, unless they are names."""
        texts = {n: self._labels.texts[n] for n in self._used}
        numbers = {n: each for n, text in texts.items() if (each := whole_number(text)) is not None}
        if not texts or len(numbers) < len(texts) or self._labels.form == "coco":
            return None
        named_in = self._of_dataset or self._of_model
        if named_in and self._labels.form != "yolo" and not self._labels.class_count:
            return None if all(named_in.matches([text]) for text in texts.values()) else numbers
        return numbers

    def _has_room_for_coco_ids(self) -> bool:
        ids = self._labels.ids or [0]
        return (
            (len(ids), ids[-1]) == (COCO_CATEGORIES, COCO_LAST_ID)
            and self._outputs in range(COCO_LAST_ID, COCO_LAST_ID + 3)
            and (not self._order or len(self._order) == COCO_CATEGORIES)
        )

    def _match_ids(self, is_guess: bool) -> None:
        labels, ids = self._labels, self._labels.ids
        if ids is None:
            if self._used:
                raise Failed(f"`category_ids` needs COCO annotations, and {labels.source} is not")
            if self._of_model and len(self._of_model) == self._outputs:
                self.names = [names[0] for names in self._of_model.classes]
            return
        # Without a place for id 0, the model's class 0 is id 1.
        first = int(self._outputs == ids[-1] and ids[0] > 0)
        count = self._outputs or ids[-1] + 1
        if ids[-1] - first >= count:
            raise Failed(
                f"the category ids of {labels.source} run to {ids[-1]}, but the model has "
                f"{count} classes"
            )
        self.indices = {n: each - first for n, each in enumerate(ids)}
        self._name_after_labels(self.indices, count)
        if is_guess or first:
            self.notes.append(
                f"The model's {count} classes are taken as the category ids from {first} on."
            )

    def _background_side(self, configured: str | None) -> str | None:
        if configured or self._detects:
            return None if configured == "none" else configured
        is_imagenet = self._outputs == IMAGENET_WITH_BACKGROUND
        if self._order:
            has_one = len(self._order) + 1 == self._outputs or (
                is_imagenet and self._order.is_background(0)
            )
        else:
            numbers = set((self._numbers or {}).values())
            uses_all = len(self._labels.texts) == self._outputs or {0, 1000} <= numbers
            has_one = is_imagenet and not uses_all
        if has_one:
            self.notes.append(
                f"The first of the model's {self._outputs:,} classes is taken as the background; "
                "if it is not, set `background` to last or none."
            )
        return "first" if has_one else None

    def _real_classes(self, order: ClassList) -> ClassList:
        end = -1 if self._side == "last" else 0
        if self._count is None:
            has_background = bool(self._side) and order.is_background(end)
        else:
            is_longer = len(order) == self._count + 1
            has_background = is_longer and (bool(self._side) or order.is_background(end))
        if has_background:
            self._lists_background = end == 0
            return order.without(end)
        if self._count not in (None, len(order)):
            hint = "" if self._of_model else "; list the model's own in its `classes`"
            raise Failed(f"{order.source} lists {len(order):,} classes, but {self._has()}{hint}")
        return order

    def _has(self) -> str:
        besides = " besides the background" if self._side else ""
        return f"the model has {self._count:,}{besides}"

    def _match_labels(self) -> dict[int, int]:
        labels = self._labels
        if self._numbers is not None and self._of_dataset and self._of_model:
            self._check_range(self._numbers, len(self._of_dataset), self._of_dataset.source)
            return {n: self._translated(each, n) for n, each in self._numbers.items()}
        if self._numbers is not None and (self._order or not self._counts_folders_from_one()):
            return self._match_numbers(self._numbers)
        if self._order:
            return {n: self._match_name(self._order, n) for n in self._used}
        if labels.form == "coco":
            return self._match_categories()
        return self._match_sorted()

    def _counts_folders_from_one(self) -> bool:
        """Or from any number, so that only their order can give the index."""
        return (
            self._labels.form == "folders"
            and len(self._labels.texts) == self._count
            and max((self._numbers or {}).values()) >= self._count
        )

    def _match_name(self, order: ClassList, n: int) -> int:
        text = self._labels.texts[n]
        if self._of_dataset and self._of_model and self._of_dataset.matches([text]):
            return self._translated(self._of_dataset.find([text], self._used[n]), n)
        return order.find([text], self._used[n])

    def _translated(self, position: int, n: int) -> int:
        """From the data set's list to the model's."""
        assert self._of_dataset and self._order
        names = self._of_dataset.classes[position]
        # Two lists of ImageNet agree on which crane is which.
        if len(self._of_dataset) == len(self._order) and position in self._order.matches(names):
            return position
        return self._order.find(names, self._used[n])

    def _match_numbers(self, numbers: dict[int, int]) -> dict[int, int]:
        labels, low, high = self._labels, min(numbers.values()), max(numbers.values())
        by_list = self._lists_background and not self._of_model
        if low > 0 and (by_list or (self._side == "first" and high == self._count)):
            self.notes.append("The labels count the background as class 0.")
            numbers = {n: each - 1 for n, each in numbers.items()}
        elif self._side == "first":
            self.notes.append("Label 0 is taken as the model's class 1, after the background.")
        if self._count is not None:
            if labels.class_count not in (None, self._count, self._outputs):
                raise Failed(
                    f"the one-hot labels of {labels.source} have {labels.class_count:,} classes, "
                    f"but {self._has()}"
                )
            self._check_range(numbers, self._count, "the model")
            if not self._order and max(numbers.values()) + 1 < self._count / 2:
                self.notes.append(
                    f"The labels only run to {high:,}, and {self._has()} classes; if they are "
                    "not its indices, give both the data set and the model their `classes`."
                )
        if labels.form == "folders" and not self._order:
            self._note_folder_order(numbers)
        return numbers

    def _check_range(self, numbers: dict[int, int], count: int, owner: str) -> None:
        highest = max(numbers, key=numbers.__getitem__)
        if numbers[highest] >= count:
            from_one = numbers[highest] == count and min(numbers.values()) > 0
            raise Failed(
                f"{self._used[highest]}: the label {self._labels.texts[highest]} needs "
                f"{numbers[highest] + 1:,} classes, but {owner} has {count:,}"
                + ("; indices count from 0" if from_one else "")
            )

    def _match_categories(self) -> dict[int, int]:
        labels, ids = self._labels, self._labels.ids or []
        if self._count not in (None, len(ids)):
            raise Failed(
                f"{labels.source} has {len(ids):,} categories, but {self._has()} classes; list "
                "the model's in its `classes`, to match them by name"
            )
        if self._count is None and not self._side and ids != list(range(len(ids))):
            self.notes.append(
                f"The model's classes 0 to {len(ids) - 1} are taken as the categories in the "
                "order of their ids; if it answers with the ids, set `category_ids: true`."
            )
        self.names = list(labels.texts)
        return {n: n for n in self._used}

    def _match_sorted(self) -> dict[int, int]:
        """Without `classes`, names are in the order that training tools give them."""
        labels, count = self._labels, self._count or len(self._labels.texts)
        texts, in_folders = labels.texts, labels.form == "folders"
        what = "class folders" if in_folders else "different labels"
        words = [n for n in self._used if whole_number(texts[n]) is None]
        if not in_folders and len(words) < len(texts):
            raise Failed(
                f"{self._used[words[0]]}: the label {texts[words[0]]!r} is not a class index from "
                "0, as others are; for names, list them in `classes`"
            )
        if in_folders and len(texts) == 1:
            raise Failed(
                f"{labels.source} has only one class folder; give `classes`, a `labels` table, or "
                "that folder"
            )
        if len(texts) > count or (len(texts) < count and not in_folders):
            raise Failed(
                f"{labels.source} has {len(texts):,} {what}, but {self._has()} classes; list "
                "the model's in `classes`, to match them by name"
            )
        if len(texts) < count:
            self.notes.append(
                f"The {len(texts):,} class folders are taken as the first classes, but "
                f"{self._has()}; list those in `classes`, to match them by name."
            )
        elif not in_folders:
            self.notes.append("Without `classes`, the labels' names are taken in sorted order.")
        ranked = sorted(range(len(texts)), key=lambda n: texts[n] if words else _natural(texts[n]))
        indices = {n: rank for rank, n in enumerate(ranked)}
        self._name_after_labels(indices, count)
        if in_folders:
            self._note_folder_order(indices)
        return indices

    def _note_folder_order(self, indices: dict[int, int]) -> None:
        texts = self._labels.texts  # in text order
        if moved := [n for n, index in indices.items() if index != n]:
            n = moved[0]
            self.notes.append(
                f"Class folders go by their numbers, so {texts[n]!r} is class {indices[n]}. Keras "
                f"and torchvision sort them as text, which makes it class {n}; for a model "
                "trained so, list them in that order in `classes`."
            )
        elif self._numbers is None and sorted(texts, key=_natural) != texts:
            self.notes.append(
                "Class folders are sorted as text, with 10 before 2, as Keras and torchvision do; "
                "for another order, list them in `classes`."
            )

    def _name_after_labels(self, indices: dict[int, int], count: int) -> None:
        named = {index: self._labels.texts[n] for n, index in indices.items()}
        self.names = [named.get(index, f"class {index}") for index in range(count)]

    def _add_background(self) -> None:
        is_first = self._side == "first"
        self.indices = {n: index + is_first for n, index in self.indices.items()}
        if self.names:
            self.names.insert(0 if is_first else len(self.names), "background")
        if not self._detects:
            self.background = 0 if is_first else self._count


def _natural(text: str) -> list[Any]:
    return [int(part) if n % 2 else part for n, part in enumerate(re.split(r"(\d+)", text))]
