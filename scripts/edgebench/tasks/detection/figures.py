"""A detector's figures in the report: its curves, which classes change, and a few images' boxes."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np

from edgebench.api.row import Row
from edgebench.report.charts import changes
from edgebench.report.document import Chart
from edgebench.report.task_figures import MOST_PANELS, Captioned, ClassChange, Figures, Panel
from edgebench.tasks.detection import curves
from edgebench.tasks.detection.examples import Examples, examples_of

COMPARED = ("precision_50", "precision_75", "ap_by_iou")
TOLERANCE = 0.005  # of a plot's or a picture's side: less does not show
MOST_CURVES = 5  # beside the reference's
CURVES = (
    "Precision is the mean over classes, and the area under its curve is the AP at that threshold. "
    "A gap that widens with the threshold means that boxes are found, but placed less exactly."
)
EXAMPLES = "The best boxes that score 0.25 or more. A name that would cover another is left out."


class DetectorFigures(Figures):
    def most_curves(self, row: Row) -> int:
        return MOST_CURVES if _has_curves(row) else 0

    def differs(self, row: Row) -> bool:
        data = row["detail"]["figures"]
        if _has_curves(row):
            return any(_apart(data["variant"][c], data["reference"][c]) for c in COMPARED)
        return any(_apart(each["variant"], each["reference"]) for each in examples_of(row))

    def likeness(self, row: Row) -> str:
        if _has_curves(row):
            return f"the same curves to within {100 * TOLERANCE:g} points"
        return "the same boxes on these images"

    def by_class(self, row: Row) -> list[ClassChange]:
        if not _has_curves(row):
            return []
        data = row["detail"]["figures"]
        sides = (data[side]["ap_by_class"] for side in ("reference", "variant"))
        scores = enumerate(zip(data["objects_by_class"], *sides, strict=True))
        return [ClassChange(index, *score) for index, score in scores if None not in score]

    def charts(self, panels: list[Panel], stem: str, subject: str) -> Iterator[Captioned]:
        row, few = panels[0].row, panels[: 1 + MOST_PANELS]
        if _has_curves(row):
            title, draw = f"Precision, recall and AP: {subject}", partial(curves.draw, panels)
            yield CURVES, Chart(f"curves-{stem}", title, curves.height(panels), draw)
        yield from changes.chart(few, stem, subject, "AP", "objects")
        if examples_of(row):
            grid = Examples(few)
            yield EXAMPLES, Chart(f"boxes-{stem}", f"Boxes: {subject}", grid.height, grid.draw)


def _has_curves(row: Row) -> bool:
    return "variant" in row["detail"]["figures"]


def _apart(one: list[Any], other: list[Any]) -> bool:
    return len(one) != len(other) or not np.allclose(
        np.array(one, float), np.array(other, float), rtol=0, atol=TOLERANCE, equal_nan=True
    )
