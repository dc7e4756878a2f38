"""Confusion matrices, side by side."""

import math
from dataclasses import dataclass
from functools import cached_property

from matplotlib import colormaps
from matplotlib.colors import to_hex
from matplotlib.transforms import Bbox

from edgebench.report.canvas import Canvas
from edgebench.report.charts.panels import TITLE_HEIGHT, Panel
from edgebench.report.classes import NO_ANSWER, class_name, confusion, samples_by_label
from edgebench.report.font import Font
from edgebench.report.theme import INK, RULE, TEXT_WIDTH

MOST_CLASSES = 20
LARGEST_COUNT = 999  # that fits a cell
SMALLEST_CELL, LARGEST_CELL = 9.5, 22
NARROWEST_PANEL = 110  # for its title
LONGEST_NAME = 72
GAP, PADDING = 9, 3
NAME = Font(6.3)


@dataclass(frozen=True)
class Matrices:
    panels: list[Panel]

    @property
    def in_percent(self) -> bool:
        return any(max(confusion(p.row, p.side).values()) > LARGEST_COUNT for p in self.panels)

    @property
    def height(self) -> float:
        return math.ceil(len(self.panels) / self._abreast) * (self._panel_height + GAP) - GAP

    def draw(self, canvas: Canvas) -> None:
        for number, panel in enumerate(self.panels):
            line, column = divmod(number, self._abreast)
            area = canvas.moved(
                self._names_width + column * (self._panel_width + GAP),
                line * (self._panel_height + GAP),
            )
            panel.draw_title(self._panel_width, area)
            area = area.moved(0, TITLE_HEIGHT)
            self._draw_cells(panel, area)
            self._draw_names(area, with_labels=column == 0)

    def _draw_cells(self, panel: Panel, canvas: Canvas) -> None:
        cell, cells, in_percent = self._cell, confusion(panel.row, panel.side), self.in_percent
        totals = samples_by_label(cells)
        for (label, answer), count in cells.items():
            x, y = self._answers.index(answer) * cell, label * cell
            share = count / totals[label]
            # The root keeps rare mistakes visible beside the diagonal.
            shade = 0.9 * math.sqrt(share)
            shades = colormaps["Blues" if label == answer else "Oranges"]
            canvas.box(x, y, cell, cell, to_hex(shades(shade)))
            font = Font(min(7, 0.47 * cell), "white" if shade > 0.6 else INK)
            text = _percent(share) if in_percent else str(count)
            canvas.text(x + cell / 2, y + cell / 2, text, font, "center")
        canvas.frame(Bbox.from_bounds(0, 0, len(self._answers) * cell, self._classes * cell), RULE)

    def _draw_names(self, canvas: Canvas, with_labels: bool) -> None:
        for place, (index, name) in enumerate(self._names.items()):
            middle = (place + 0.5) * self._cell
            canvas.text_upwards(middle, self._classes * self._cell + PADDING, name, NAME)
            if with_labels and index != NO_ANSWER:
                canvas.text(-PADDING, middle, name, NAME, "right")

    @cached_property
    def _classes(self) -> int:
        return class_count(self.panels)

    @cached_property
    def _answers(self) -> list[int]:
        given = {answer for p in self.panels for _, answer in confusion(p.row, p.side)}
        return [*range(self._classes), *(given & {NO_ANSWER})]

    @cached_property
    def _names(self) -> dict[int, str]:
        row = self.panels[0].row
        return {i: NAME.shorten(class_name(row, i), LONGEST_NAME) for i in self._answers}

    @cached_property
    def _names_width(self) -> float:
        return max(map(NAME.width, self._names.values())) + PADDING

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
