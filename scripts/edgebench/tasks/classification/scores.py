"""Which of a classifier's outputs holds its class scores."""

import math
import re
from typing import Any, NamedTuple

from edgebench.datasets.classes import read_classes
from edgebench.datasets.labels import Labels
from edgebench.datasets.settings import ClassSettings
from edgebench.errors import Failed
from edgebench.tasks.classification.predictions import class_count
from edgebench.tasks.ground_truth import Truth, match_truth

BY_PRODUCT = re.compile(r"embed|feat|hidden|pool|aux", re.IGNORECASE)

Json = dict[str, Any]


class Scores(NamedTuple):
    name: str | None
    classes: int | None
    truth: Truth | None
    notes: list[str]


def find_scores(
    model: Json, asked: str | None, listed: Json | None, settings: ClassSettings
) -> Scores:
    """Of several, the one that the labels fit best."""
    labels = Labels(**listed["labels"]) if listed and listed["labels"] else None
    counts = _candidates(model, asked, labels)
    if not counts:
        return Scores(None, None, match_truth(listed, settings, None) if listed else None, [])
    named = read_classes(settings["of_model"] or settings["of_dataset"], "model")
    wanted = len(named) if named else labels.span() if labels else None
    if wanted and settings["background"] in ("first", "last") and wanted not in counts.values():
        wanted += 1
    ranked = sorted(
        counts, key=lambda name: (counts[name] != wanted, bool(BY_PRODUCT.search(name)))
    )
    faults = []
    for name in ranked:
        try:
            truth = match_truth(listed, settings, counts[name]) if listed else None
        except Failed as fault:
            faults.append(fault)
            continue
        note = f"Classes are read from the output {name!r}; `scores` names another."
        return Scores(name, counts[name], truth, [note] if ranked[1:] else [])
    if not ranked[1:]:
        raise faults[0]
    others = ", ".join(f"{name!r} of {counts[name]:,}" for name in ranked[1:])
    raise Failed(f"in the output {ranked[0]!r} (`scores` can name {others}): {faults[0]}")


def _candidates(model: Json, asked: str | None, labels: Labels | None) -> dict[str, int]:
    """Each with its number of classes."""
    outputs, batch = model["outputs"], model["batch"]
    shaped = {name: n for name, each in outputs.items() if (n := class_count(each["shape"], batch))}
    rows = [name for name in shaped if math.prod(outputs[name]["shape"]) > batch]
    picked = [name for name in shaped if _is_picked(outputs[name], name in rows, labels)]
    possible = [name for name in shaped if name not in picked]
    if asked and asked not in possible:
        choice = f"these are: {', '.join(possible)}" if possible else "the model has none"
        raise Failed(f"`scores` names {asked!r}, which is no output of class scores; {choice}")
    if labels and picked and not possible:
        index = next((name for name in picked if "int" in outputs[name]["dtype"]), picked[0])
        raise Failed(
            f"the output {index!r} is a class index, and quality needs the scores of all "
            "classes; export the model without its last ArgMax or TopK, or with the scores as "
            "another output"
        )
    # A lone number beside a row of scores is their best class, as scikit-learn gives it.
    names = [asked] if asked else [name for name in possible if name in rows] or possible
    return {name: shaped[name] for name in names}


def _is_picked(output: Json, is_row: bool, labels: Labels | None) -> bool:
    """A lone index of one of two classes does as well as a score."""
    if "picks_from" in output and (is_row or output["picks_from"] > 2):
        return True
    is_whole = "picks_from" in output or output.get("dtype") in ("int32", "int64")
    return is_whole and not is_row and labels is not None and labels.span() > 2
