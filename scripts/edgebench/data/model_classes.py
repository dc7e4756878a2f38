"""The classes that a model tells apart: how many, in which order, and which is the background."""

from dataclasses import dataclass, field

from edgebench.data.classes import ClassList
from edgebench.errors import Failed

IMAGENET_WITH_BACKGROUND = 1001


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
        """Goes before the other remedies, where the model has more classes than are named."""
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
