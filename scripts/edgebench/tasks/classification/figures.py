"""A classifier's figures in the report: what it takes for what, and which classes change."""

from collections.abc import Iterator
from functools import partial

from edgebench.api.row import Row
from edgebench.report.charts import changes
from edgebench.report.document import Chart
from edgebench.report.task_figures import Captioned, ClassChange, Figures, Panel
from edgebench.tasks.classification import matrix, pairs
from edgebench.tasks.classification.confusion import confusion, samples_by_label

MATRIX = "Rows are labels and columns are answers. A cell's shade is its share of the row."
PAIRS = "How many samples of one class are taken for another: the commonest mistakes of each build."


class ClassifierFigures(Figures):
    def differs(self, row: Row) -> bool:
        return confusion(row, "variant") != confusion(row, "reference")

    def likeness(self, row: Row) -> str:
        return "the same counts"

    def by_class(self, row: Row) -> list[ClassChange]:
        before, after = confusion(row, "reference"), confusion(row, "variant")
        return [
            ClassChange(label, n, before[label, label] / n, after[label, label] / n)
            for label, n in samples_by_label(before).items()
        ]

    def charts(self, panels: list[Panel], stem: str, subject: str) -> Iterator[Captioned]:
        name = f"confusion-{stem}"
        if matrix.class_count(panels) <= matrix.MOST_CLASSES:
            grid = matrix.Matrices(panels)
            unit = "% of each row" if grid.in_percent else "samples"
            title = f"Confusion matrix ({unit}): {subject}"
            yield MATRIX, Chart(name, title, grid.height, grid.draw)
        elif pairs.confused(panels):
            title = f"Most confused pairs: {subject}"
            yield PAIRS, Chart(name, title, pairs.height(panels), partial(pairs.draw, panels))
        yield from changes.chart(panels, stem, subject, "accuracy", "samples")
