"""Which of a model's classes each label means: by index, by name, or by sorted order."""

import re
from dataclasses import dataclass, field
from typing import Any

from edgebench.datasets.classes import ClassList
from edgebench.datasets.labels import Labels
from edgebench.datasets.text import whole_number
from edgebench.errors import Failed

IMAGENET_WITH_BACKGROUND = 1001

BY_NAME = "list the model's in `classes`, to match them by name"
SHOWN_CLASSES = 12

Indices = dict[int, int]  # from a position in `Labels.texts` to a class


@dataclass
class ModelClasses:
    """`count` and `order` leave the background out."""

    count: int | None
    order: ClassList | None
    background: str | None  # first or last
    listed_background: bool = False  # `classes` started with it
    notes: list[str] = field(default_factory=list)

    def __str__(self) -> str:
        besides = " besides the background" if self.background else ""
        return f"the model has {self.count:,} classes{besides}"

    def advice(self, named: int) -> str:
        """Goes before the other advice, where the model has more classes than are named."""
        if self.background or self.count != named + 1:
            return ""
        return "if one is the background, give the model `background: first` or `last`; else "


def seems_to_have_background(outputs: int | None, order: ClassList | None, all_used: bool) -> bool:
    """Of a classifier. `all_used`: the labels alone need every one of its outputs."""
    is_imagenet = outputs == IMAGENET_WITH_BACKGROUND
    if order:
        return len(order) + 1 == outputs or (is_imagenet and order.is_background(0))
    return is_imagenet and not all_used


def describe_classes(
    outputs: int | None, order: ClassList | None, background: str | None, is_own_list: bool
) -> ModelClasses:
    """`order` is the model's own `classes`, or else the data set's."""
    model = ModelClasses(outputs - bool(background) if outputs else None, order, background)
    if order is None:
        return model
    if is_own_list and not background:
        order = _spread(order, outputs, model.notes)
    end = -1 if background == "last" else 0
    if model.count is None:
        lists_background = bool(background) and order.is_background(end)
    else:
        is_longer = len(order) == model.count + 1
        lists_background = is_longer and (bool(background) or order.is_background(end))
    if lists_background:
        order, model.listed_background = order.without(end), end == 0
    if model.count not in (None, len(order)):
        remedy = "list them all" if is_own_list else "list the model's own in its `classes`"
        advice = model.advice(len(order))
        hint = f"; {advice}{remedy}" if advice or not is_own_list else ""
        raise Failed(f"{order.source} lists {len(order):,} classes, but {model}{hint}")
    model.count, model.order = len(order), order
    return model


def _spread(order: ClassList, outputs: int | None, notes: list[str]) -> ClassList:
    """A list may number its classes with gaps, or from 1. Are those the model's indices?"""
    if not order.numbers or outputs == len(order):
        return order
    first, last = order.numbers[0], order.numbers[-1]
    if outputs == last + 1 or (outputs is None and first == 0):
        return order.at_numbers()
    if outputs is None:
        notes.append(
            f"{order.source} numbers its classes from {first}, and the first is taken as the "
            "model's class 0; if it answers with those numbers, set `category_ids: true`."
        )
    return order


class Matching:
    """Leaves the background out. `of_dataset` also gives the order of a model without a list."""

    def __init__(self, labels: Labels, of_dataset: ClassList | None, model: ModelClasses) -> None:
        self._labels, self._of_dataset, self._model = labels, of_dataset, model
        self._where = labels.used()
        self.notes: list[str] = []
        self.names = model.order.shown() if model.order else None

    def indices(self, translates: bool) -> Indices:
        """`translates`: the data set and the model have a list each."""
        order, numbers = self._model.order, self._labels.numbers()
        if not self._where:
            return {}
        if order is None:
            return self._without_list(numbers)
        own = self._of_dataset if translates and self._of_dataset else order
        positions = {number: position for position, number in enumerate(own.numbers or [])}
        if numbers and self._of_dataset and positions.keys() >= set(numbers.values()):
            found = {n: positions[each] for n, each in numbers.items()}
        elif not numbers or self._are_names(own):
            return self._by_name(own, order)
        elif own is order:
            return self._by_index(numbers)
        else:
            self._check_range(numbers, len(own), f"{own.source} lists {len(own):,}")
            found = numbers
        return {n: self._translated(own, position, order, n) for n, position in found.items()}

    def _without_list(self, numbers: Indices | None) -> Indices:
        labels, count = self._labels, self._model.count
        if labels.form == "coco":
            return self._by_category()
        # Folders numbered from 1, or by product code, have only their order to go by.
        one_each = labels.form == "folders" and len(labels.texts) == count
        if not numbers or (one_each and max(numbers.values()) >= len(labels.texts)):
            return self._by_sorting(as_numbers=bool(numbers))
        indices = self._by_index(numbers)
        if count and max(indices.values()) + 1 < count / 2:
            self.notes.append(
                f"The labels only run to {max(numbers.values()):,}, and {self._model}; if they "
                "are not its indices, give both the data set and the model their `classes`."
            )
        self._note_folder_order(numbers)
        return indices

    def _are_names(self, own: ClassList) -> bool:
        """Numerals, such as those of speed limits, can be."""
        texts = (self._labels.texts[n] for n in self._where)
        is_index = self._labels.form == "yolo" or self._labels.class_count
        return not is_index and all(own.matches([text]) for text in texts)

    def _by_name(self, own: ClassList, order: ClassList) -> Indices:
        indices = {}
        # Among indices, the fault is the one word.
        for n in sorted(self._where, key=lambda n: self._labels.texts[n].isdecimal()):
            names, where = [self._labels.texts[n]], self._where[n]
            if own.matches(names):
                indices[n] = self._translated(own, own.find(names, where), order, n)
            else:
                indices[n] = order.find(names, where)
        return indices

    def _translated(self, own: ClassList, position: int, order: ClassList, n: int) -> int:
        names = own.classes[position]
        # Two lists of ImageNet agree on which crane is which.
        if len(own) == len(order) and position in order.matches(names):
            return position
        return order.find(names, self._where[n])

    def _by_index(self, numbers: Indices) -> Indices:
        labels, model = self._labels, self._model
        is_listed = model.listed_background and self._of_dataset
        reach_the_last = model.background == "first" and max(numbers.values()) == model.count
        if min(numbers.values()) > 0 and (is_listed or reach_the_last):
            self.notes.append("The labels count the background as class 0.")
            numbers = {n: each - 1 for n, each in numbers.items()}
        elif model.background == "first":
            self.notes.append("Label 0 is taken as the model's class 1, after the background.")
        if model.count is not None:
            if labels.class_count not in (None, model.count, model.count + bool(model.background)):
                raise Failed(
                    f"the one-hot labels of {labels.source} have {labels.class_count:,} classes, "
                    f"but {model}"
                )
            self._check_range(numbers, model.count, str(model))
        return numbers

    def _check_range(self, numbers: Indices, count: int, but: str) -> None:
        n = max(numbers, key=numbers.__getitem__)
        if numbers[n] >= count:
            from_one = numbers[n] == count and min(numbers.values()) > 0
            raise Failed(
                f"{self._where[n]}: the label {self._labels.texts[n]} needs {numbers[n] + 1:,} "
                f"classes, but {but}{'; indices count from 0' if from_one else ''}"
            )

    def _by_category(self) -> Indices:
        labels, model, ids = self._labels, self._model, self._labels.ids or []
        if model.count not in (None, len(ids)):
            raise Failed(
                f"{labels.source} has {len(ids):,} categories, but {model}; "
                f"{model.advice(len(ids))}{BY_NAME}"
            )
        if model.count is None and not model.background and ids != list(range(len(ids))):
            self.notes.append(
                f"The model's classes 0 to {len(ids) - 1} are taken as the categories in the "
                "order of their ids; if it answers with the ids, set `category_ids: true`."
            )
        self.names = list(labels.texts)
        return {n: n for n in self._where}

    def _by_sorting(self, as_numbers: bool) -> Indices:
        """The order that training tools give to names."""
        texts, count = self._labels.texts, self._model.count or len(self._labels.texts)
        if self._labels.form == "folders":
            self._check_folders(count)
        else:
            self._check_names(count)
        ranked = sorted(texts, key=_natural if as_numbers else None)
        self.names = ranked
        ranks = {text: rank for rank, text in enumerate(ranked)}
        indices = {n: ranks[text] for n, text in enumerate(texts)}
        self._note_folder_order(indices)
        return indices

    def _check_folders(self, count: int) -> None:
        source, found = self._labels.source, len(self._labels.texts)
        if found == 1:
            raise Failed(
                f"{source} has only one class folder; give `classes`, a `labels` table, or that "
                "folder"
            )
        if found != count:
            hint = ", or add an empty folder of its name for each missing class" * (found < count)
            raise Failed(
                f"{source} has {found:,} class folders, but {self._model}; "
                f"{self._model.advice(found)}{BY_NAME}{hint}"
            )

    def _check_names(self, count: int) -> None:
        source, texts = self._labels.source, self._labels.texts
        words = [n for n in self._where if whole_number(texts[n]) is None]
        if len(words) < len(texts):
            raise Failed(
                f"{self._where[words[0]]}: the label {texts[words[0]]!r} is not a class index "
                "from 0, as others are; for names, list them in `classes`"
            )
        if len(texts) != count:
            raise Failed(
                f"{source} has {len(texts):,} different labels, such as {texts[0]!r}, but "
                f"{self._model}; {self._model.advice(len(texts))}{BY_NAME}"
            )
        self.notes.append("Without `classes`, the labels' names are taken in sorted order.")

    def _note_folder_order(self, indices: Indices) -> None:
        if self._labels.form != "folders":
            return
        texts = self._labels.texts  # sorted as text
        moved = [n for n, index in indices.items() if index != n]
        if moved and len(texts) == self._model.count:
            n, in_order = moved[0], sorted(texts, key=_natural)
            raise Failed(
                f"the folder {texts[n]!r} of {self._labels.source} is class {indices[n]} by its "
                f"number, but class {n} if sorted as text, as Keras and torchvision do; give the "
                f"order of training in the data set's `classes`: {_start(texts)} as text, or "
                f"{_start(in_order)} by number"
            )
        if moved:
            self.notes.append(
                f"The class folders are some of the model's, so their numbers are taken as its "
                f"indices: {texts[moved[0]]!r} is class {indices[moved[0]]}."
            )
        elif sorted(texts, key=_natural) != texts:
            self.notes.append(
                "Class folders are sorted as text, with 10 before 2, as Keras and torchvision do; "
                "for another order, list them in `classes`."
            )


def _natural(text: str) -> list[Any]:
    return [int(part) if n % 2 else part for n, part in enumerate(re.split(r"(\d+)", text))]


def _start(texts: list[str]) -> str:
    return f"[{', '.join(texts[:SHOWN_CLASSES])}{', …' * (len(texts) > SHOWN_CLASSES)}]"
