"""Confusion matrices, side by side."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
import seaborn as sns
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from edgebench.report.figures import shorten, subplots, text_width
from edgebench.report.task_figures import NO_ANSWER, TITLE_HEIGHT, Panel, class_name
from edgebench.report.theme import INK, TEXT_WIDTH
from edgebench.tasks.classification.confusion import confusion

MOST_CLASSES = 20
LARGEST_COUNT = 999  # that fits a cell
SMALLEST_CELL, LARGEST_CELL = 9.5, 22
NARROWEST_PANEL = 110  # for its title
LONGEST_NAME, NAME_SIZE = 72, 6.3
GAP, PADDING = 9, 3
# Mistakes from −1 to 0, and right answers from 0 to 1.
SHADES = [*sns.color_palette("Oranges_r", 64), *sns.color_palette("Blues", 64)]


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
        return class_count(self.panels)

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


def class_count(panels: list[Panel]) -> int:
    """The model's classes, or more if the labels go beyond them."""
    highest = max(max(pair) for panel in panels for pair in confusion(panel.row, panel.side))
    return max(highest + 1, panels[0].row["detail"].get("classes") or 0)


def _percent(share: float) -> str:
    return "<1" if share < 0.01 else f"{100 * share:.0f}"
