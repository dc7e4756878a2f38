"""A classifier's figures in the report: what it takes for what, and which classes change."""

import math
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import numpy as np
import pandas as pd
import seaborn as sns
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from edgebench.analysis.quantities import whole
from edgebench.api.row import Row
from edgebench.report.charts import changes, lanes
from edgebench.report.document import Chart
from edgebench.report.figures import shorten, subplots, text_width
from edgebench.report.task_figures import (
    NO_ANSWER,
    TITLE_HEIGHT,
    Captioned,
    ClassChange,
    Figures,
    Panel,
    Side,
    class_name,
)
from edgebench.report.theme import INK, TEXT_WIDTH

MATRIX = "Rows are labels and columns are answers. A cell's shade is its share of the row."
PAIRS = "How many samples of one class are taken for another: the commonest mistakes of each build."

MOST_CLASSES = 20
LARGEST_COUNT = 999  # that fits a cell
SMALLEST_CELL, LARGEST_CELL = 9.5, 22
NARROWEST_PANEL = 110  # for its title
LONGEST_NAME, NAME_SIZE = 72, 6.3
GAP, PADDING = 9, 3
# Mistakes from −1 to 0, and right answers from 0 to 1.
SHADES = [*sns.color_palette("Oranges_r", 64), *sns.color_palette("Blues", 64)]

MOST_PAIRS = 10
LINE, COLUMN_GAP, TEXT_SIZE = 10.5, 6, 6.8
NAME_WIDTH, TOTAL_WIDTH, COUNT_WIDTH = 98, 38, 28
BARS_LEFT = 2 * NAME_WIDTH + TOTAL_WIDTH + 2 * COLUMN_GAP

Confusion = Counter[tuple[int, int]]  # how many samples have each label and prediction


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
        if _class_count(panels) <= MOST_CLASSES:
            grid = Matrices(panels)
            unit = "% of each row" if grid.in_percent else "samples"
            title = f"Confusion matrix ({unit}): {subject}"
            yield MATRIX, Chart(name, title, grid.height, grid.draw)
        elif pairs := most_confused([confusion(p.row, p.side) for p in panels], MOST_PAIRS):
            title, draw = f"Most confused pairs: {subject}", partial(_draw_pairs, panels, pairs)
            yield PAIRS, Chart(name, title, TITLE_HEIGHT + LINE * len(pairs), draw)
        yield from changes.chart(panels, stem, subject, "accuracy", "samples")


def confusion(row: Row, side: Side) -> Confusion:
    cells = row["detail"]["figures"].get(side, [])
    return Counter({(label, answer): n for label, answer, n in cells})


def samples_by_label(cells: Confusion) -> Counter[int]:
    totals: Counter[int] = Counter()
    for (label, _), count in cells.items():
        totals[label] += count
    return totals


def most_confused(sides: list[Confusion], most: int) -> list[tuple[int, int]]:
    """The commonest mistakes of each side in turn, so that a broken side hides no other's."""
    ranks: dict[tuple[int, int], int] = {}
    for cells in sides:
        mistakes = [pair for pair, _ in cells.most_common() if pair[0] != pair[1]]
        for rank, pair in enumerate(mistakes[:most]):
            ranks[pair] = min(rank, ranks.get(pair, rank))
    chosen = sorted(ranks, key=ranks.__getitem__)[:most]
    return sorted(chosen, key=lambda pair: [-cells[pair] for cells in sides])


@dataclass(frozen=True)
class Matrices:
    panels: list[Panel]

    @property
    def in_percent(self) -> bool:
        return any(max(confusion(p.row, p.side).values()) > LARGEST_COUNT for p in self.panels)

    @property
    def height(self) -> float:
        return math.ceil(len(self.panels) / self._abreast) * (self._panel_height + GAP) - GAP

    def draw(self, figure: Figure) -> None:
        spare = self._panel_width - self._cell * len(self._answers)
        used = self._names_width + self._abreast * (self._panel_width + GAP) - GAP
        plots = subplots(
            figure,
            math.ceil(len(self.panels) / self._abreast),
            self._abreast,
            left=self._names_width,
            right=TEXT_WIDTH - used + spare,
            top=TITLE_HEIGHT,
            bottom=self._names_width,
            gap=GAP + spare,
            row_gap=GAP + TITLE_HEIGHT + self._names_width,
        )
        for axes, panel in zip(plots.flat, self.panels, strict=False):
            self._draw_matrix(panel, axes, with_labels=axes in plots[:, 0])
            panel.draw_title(axes, self._panel_width)
        for axes in plots.flat[len(self.panels) :]:
            axes.remove()

    def _draw_matrix(self, panel: Panel, axes: Axes, with_labels: bool) -> None:
        counts = pd.Series(confusion(panel.row, panel.side)).unstack()
        counts = counts.reindex(index=range(self._classes), columns=self._answers)
        shares = counts.div(counts.sum(axis="columns"), axis="index")
        texts = shares.map(_percent) if self.in_percent else counts.map("{:.0f}".format)
        sns.heatmap(
            # The root keeps rare mistakes visible beside the diagonal.
            0.9 * np.sqrt(shares) * (2 * np.eye(*shares.shape) - 1),
            vmin=-1,
            vmax=1,
            cmap=SHADES,
            cbar=False,
            annot=texts,
            fmt="",
            annot_kws={"size": min(7, 0.47 * self._cell)},
            xticklabels=self._names,
            yticklabels=with_labels and self._names[: self._classes],
            ax=axes,
        )
        axes.spines[:].set_visible(True)
        axes.tick_params(labelsize=NAME_SIZE, labelcolor=INK, pad=PADDING, labelrotation=0)
        axes.tick_params("x", labelrotation=90)

    @cached_property
    def _classes(self) -> int:
        return _class_count(self.panels)

    @cached_property
    def _answers(self) -> list[int]:
        given = {answer for p in self.panels for _, answer in confusion(p.row, p.side)}
        return [*range(self._classes), *(given & {NO_ANSWER})]

    @cached_property
    def _names(self) -> list[str]:
        row = self.panels[0].row
        return [shorten(class_name(row, i), LONGEST_NAME, NAME_SIZE) for i in self._answers]

    @cached_property
    def _names_width(self) -> float:
        return max(text_width(name, NAME_SIZE) for name in self._names) + PADDING

    @cached_property
    def _abreast(self) -> int:
        narrowest = max(NARROWEST_PANEL, SMALLEST_CELL * len(self._answers))
        return min(len(self.panels), int((TEXT_WIDTH - self._names_width) / (narrowest + GAP)))

    @cached_property
    def _cell(self) -> float:
        room = (TEXT_WIDTH - self._names_width + GAP) / self._abreast - GAP
        return min(LARGEST_CELL, min(room, TEXT_WIDTH / 2) / len(self._answers))

    @property
    def _panel_width(self) -> float:
        return max(NARROWEST_PANEL, self._cell * len(self._answers))

    @property
    def _panel_height(self) -> float:
        return TITLE_HEIGHT + self._classes * self._cell + self._names_width


def _class_count(panels: list[Panel]) -> int:
    """The model's classes, or more if the labels go beyond them."""
    highest = max(max(pair) for panel in panels for pair in confusion(panel.row, panel.side))
    return max(highest + 1, panels[0].row["detail"].get("classes") or 0)


def _percent(share: float) -> str:
    return "<1" if share < 0.01 else f"{100 * share:.0f}"


def _draw_pairs(panels: list[Panel], pairs: list[tuple[int, int]], figure: Figure) -> None:
    """For when the classes are too many for a matrix."""
    sides = [confusion(panel.row, panel.side) for panel in panels]
    (plots,) = subplots(
        figure, 1, len(panels), left=BARS_LEFT, right=COUNT_WIDTH, top=TITLE_HEIGHT, gap=COUNT_WIDTH
    )
    for axes, panel, cells in zip(plots, panels, sides, strict=True):
        lanes.draw_bars(axes, [cells[pair] for pair in pairs], [panel.colour] * len(pairs), 0.57)
        axes.bar_label(axes.containers[0], fmt=whole, padding=3, size=TEXT_SIZE)
        axes.set(xlim=(0, max(each[pair] for each in sides for pair in pairs)), frame_on=False)
        panel.draw_title(axes, axes.bbox.width + COUNT_WIDTH - 2, above=-2.7)

    def write(lane: int, label: str, total: str, answer: str, **style: Any) -> None:
        first = plots[0]
        lanes.write_in(first, lane, shorten(label, NAME_WIDTH - COLUMN_GAP), -BARS_LEFT, **style)
        lanes.write_in(first, lane, total, -NAME_WIDTH - 3 * COLUMN_GAP, ha="right", **style)
        lanes.write_in(first, lane, shorten(answer, NAME_WIDTH), -NAME_WIDTH - COLUMN_GAP, **style)

    write(-1, "Label", "Samples", "Taken for", weight="bold")
    lanes.underline_titles(plots[-1], plots[-1].bbox.x0, TEXT_WIDTH - plots[-1].bbox.x1)
    row, totals = panels[0].row, samples_by_label(sides[0])
    for lane, (label, answer) in enumerate(pairs):
        total = whole(totals[label])
        write(lane, class_name(row, label), total, class_name(row, answer), size=TEXT_SIZE)
