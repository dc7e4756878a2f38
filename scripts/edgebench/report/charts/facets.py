"""A sweep's measures against one swept value: a row of plots for each measure, a column for the
other values, and below them a lane for each variant, which says how each point ran."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import groupby
from typing import Any

import pandas as pd
import seaborn as sns
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, MaxNLocator, NullLocator

from edgebench.analysis.quantities import share
from edgebench.api.task import PERCENT
from edgebench.report.charts import lanes
from edgebench.report.charts.axes import mark, marker, plain_ticks, write
from edgebench.report.document import Tone
from edgebench.report.figures import shorten, subplots, text_width, two_lines
from edgebench.report.theme import MUTED, TEXT_WIDTH, WASH, Symbol, Symbols, darker

LEFT, GUTTER, GAP, TITLES, TICKS, LANE = 50, 30, 8, 22, 24, 9
PLOT_HEIGHT = 54  # so that a page holds two charts of a few variants
MOST_COLUMNS, VALUES_ACROSS, MOST_VARIANTS = 4, 24, 12
KEY_COLUMNS, KEY_LINE = 4, 11
LOG_SCALE_RATIO = 30
TICK_SIZE, CELL_SIZE = 6.5, 5.5
VARIANT = ["backend", "precision"]
# A text's colour and its background. What went wrong must show in a cell too narrow for words.
COLOURS = {"good": (MUTED, WASH), "caution": ("#5c3d00", "#fbd77a"), "bad": ("white", "#ab2f26")}

Point = Mapping[str, Any]  # a row of sweep.csv


@dataclass(frozen=True)
class Measure:
    column: str
    label: str
    factor: float = 1
    from_zero: bool = True


SPEED = [
    Measure("latency_ms", "Latency (ms)"),
    Measure("gops", "GOP/s"),
    Measure("gb_per_s", "GB/s"),
    Measure("peak_share", "% of peak", 100),
]
NOISE = Measure("sqnr_db", "SQNR (dB)", from_zero=False)


def grids(points: pd.DataFrame, key: str, others: list[str], symbols: Symbols) -> Iterator["Grid"]:
    """Of one device. Each plot has its own scale, or large shapes would hide small ones' cliffs."""
    unit = next(iter(points["metric_unit"].dropna()), "")
    label, factor = f"Quality ({unit})" if unit else "Quality", 100 if unit == PERCENT else 1
    quality = Measure("quality", label, factor, from_zero=False)
    wanted = [quality, NOISE, *SPEED] if key == "calibration_size" else [*SPEED, quality]
    measures = [each for each in wanted if points[each.column].notna().any()]
    most = max(1, min(MOST_COLUMNS, VALUES_ACROSS // points[key].nunique()))
    for variants in lanes.split(parts(points, VARIANT), MOST_VARIANTS):
        for columns in lanes.split(parts(pd.concat(variants), others), most):
            yield Grid(columns, key, others, measures, symbols)


def parts(points: pd.DataFrame, keys: list[str]) -> list[pd.DataFrame]:
    return (
        [part for _, part in points.groupby(keys, sort=False, dropna=False)] if keys else [points]
    )


def settings_of(point: Point, keys: list[str]) -> str:
    return ", ".join(f"{key}={point[key]}" for key in keys)


def variant_of(point: Point) -> str:
    return f"{point['backend']} {point['precision']}"


@dataclass(frozen=True)
class Grid:
    columns: list[pd.DataFrame]
    key: str
    others: list[str]
    measures: list[Measure]
    symbols: Symbols

    @property
    def height(self) -> float:
        plots = len(self.measures) * (PLOT_HEIGHT + GAP)
        return self._top + plots + len(self._variants) * LANE + TICKS

    @property
    def _variants(self) -> dict[str, Symbol]:
        firsts = self.columns[0].drop_duplicates(VARIANT).to_dict("records")
        return {variant_of(point): self.symbols.of(point) for point in firsts}

    @property
    def _top(self) -> float:
        key_height = math.ceil(len(self._variants) / KEY_COLUMNS) * KEY_LINE
        return key_height + (TITLES if self.others else GAP)

    def draw(self, figure: Figure) -> None:
        variants = self._variants
        plots = subplots(
            figure,
            len(self.measures) + 1,
            len(self.columns),
            left=LEFT,
            top=self._top,
            bottom=TICKS,
            gap=GUTTER,
            row_gap=GAP,
            height_ratios=[*[PLOT_HEIGHT] * len(self.measures), len(variants) * LANE],
        )
        for column, points in zip(plots.T, self.columns, strict=True):
            self._draw_column(list(column), points)
        for axes, measure in zip(plots[:, 0], self.measures, strict=False):
            axes.set_ylabel(measure.label, size=7)
            axes.yaxis.set_label_coords((9 - LEFT) / axes.bbox.width, 0.5)
        lanes.write_in(plots[-1, 0], 0, "Ran on", -LEFT)
        for lane, symbol in enumerate(variants.values()):
            mark(plots[-1, 0], symbol, (-8, -(lane + 0.5) * LANE), area=16)
        figure.legend(
            [marker(symbol, 16) for symbol in variants.values()],
            [shorten(name, (TEXT_WIDTH - LEFT) / KEY_COLUMNS - 22) for name in variants],
            loc="upper left",
            bbox_to_anchor=(LEFT / TEXT_WIDTH, 1),
            ncols=KEY_COLUMNS,
            handlelength=0.8,
        )

    def _draw_column(self, plots: list[Axes], points: pd.DataFrame) -> None:
        # Numbers in order, then words as the config lists them.
        values = sorted(
            points[self.key].unique(), key=lambda v: (1, 0) if isinstance(v, str) else (0, v)
        )
        points = points.assign(
            place=points[self.key].map(values.index),
            variant=points.apply(variant_of, axis="columns"),
            tone=points["findings"].map(_tone),
        ).sort_values("place", kind="stable")
        width = plots[0].bbox.width
        title = two_lines(settings_of(points.iloc[0], self.others), width, bold=True)
        for line, text in enumerate(reversed(title)):
            write(plots[0], text, (0, 7 + 8.5 * line), (0.5, 1), weight="bold", ha="center")
        for axes, measure in zip(plots, self.measures, strict=False):
            heights = measure.factor * points[measure.column].astype(float)
            self._draw_lines(axes, points.assign(height=heights))
            axes.set(xlim=(-0.5, len(values) - 0.5), xticks=[], xlabel="", ylabel="")
            _scale(axes, heights, measure)
        below, step = plots[-1], width / len(values)
        for lane, name in enumerate(self._variants):
            _draw_lane(below, lane, points[points["variant"] == name].to_dict("records"), step)
        lanes.set_lanes(below, len(self._variants))
        every = math.ceil((max(text_width(str(each), TICK_SIZE) for each in values) + 2) / step)
        below.set_xticks(range(0, len(values), every), map(str, values[::every]), size=TICK_SIZE)
        below.set(xlim=(-0.5, len(values) - 0.5), frame_on=False)
        below.set_xlabel(self.key, size=7)

    def _draw_lines(self, axes: Axes, points: pd.DataFrame) -> None:
        """Unlike a line plot, a point plot leaves a gap where a point has no result."""
        if points["height"].isna().all():
            return
        inks = {name: darker(symbol.colour) for name, symbol in self._variants.items()}
        style = {"marker": "", "linewidth": 0.8, "errorbar": None, "legend": False}
        sns.pointplot(points, x="place", y="height", hue="variant", palette=inks, ax=axes, **style)
        for name, own in points.dropna(subset="height").groupby("variant", sort=False):
            symbol = self._variants[name]
            fills = [symbol.colour if tone == "good" else "white" for tone in own["tone"]]
            dots = axes.scatter(
                own.place, own.height, symbol.size(10) ** 2, fills, marker=symbol.marker
            )
            dots.set(edgecolor=inks[name], linewidth=0.6, clip_on=False, zorder=3)


def _scale(axes: Axes, heights: pd.Series, measure: Measure) -> None:
    axes.tick_params(labelsize=TICK_SIZE, pad=2)
    if heights.isna().all():
        axes.set_yticks([])
        return
    low, high = heights.min(), heights.max()
    # Only latency is logarithmic: a cliff in a rate shows best from zero.
    if measure.column == "latency_ms" and high > LOG_SCALE_RATIO * low:
        axes.set(yscale="log", ylim=(low / 1.5, high * 1.5))
        axes.yaxis.set_major_locator(LogLocator(numticks=6))
        axes.yaxis.set_minor_locator(NullLocator())
    else:
        margin = 0.1 * (high if measure.from_zero else high - low) or 1
        axes.set_ylim(0 if measure.from_zero else low - margin, high + margin)
        axes.yaxis.set_major_locator(MaxNLocator(4, steps=[1, 2, 5, 10]))
    axes.yaxis.set_major_formatter(plain_ticks())
    axes.grid(axis="y")


def _draw_lane(axes: Axes, lane: int, points: list[Point], step: float) -> None:
    """Neighbours that ran alike share a cell. `step` is the width of one point."""
    left = -0.5
    for (texts, ink, background), alike in groupby(points, _cell):
        span = len(list(alike))
        axes.barh(lane, span, 1, left, color=background, edgecolor="white", linewidth=0.9)
        fitting = (text for text in texts if text_width(text, CELL_SIZE) < span * step - 2)
        middle = step * (left + 0.5 + span / 2), -(lane + 0.5) * LANE
        write(axes, next(fitting, texts[-1]), middle, size=CELL_SIZE, color=ink, ha="center")
        left += span


def _cell(point: Point) -> tuple[list[str], str, str]:
    """Its wordings, the longest first, and its colours."""
    if point["status"] != "ok":
        return [f"× {point['status']}", "×"], COLOURS["bad"][1], "white"
    tone, unit, precision = point["tone"], point["placement"] or "?", point["ran_in"] or "?"
    texts = [f"{unit} {precision}", precision if tone == "caution" else unit, ""]
    if 0 < (point["offload_share"] or 0) < 1:
        texts.insert(0, f"{texts[0]}, {share(point['offload_share'])} offloaded")
    return texts, *COLOURS[tone]


def _tone(findings: str) -> Tone:
    """Whether a measured point ran where, and in the precision that, it was asked to."""
    codes = findings.split(";")
    if "fallback" in codes:
        return "bad"
    return "caution" if "precision_not_applied" in codes else "good"
