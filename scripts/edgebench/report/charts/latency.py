"""The distribution of each variant's timed runs."""

import numpy as np
import pandas as pd
import seaborn as sns
from matplotlib.figure import Figure

from edgebench.analysis.quantities import significant
from edgebench.analysis.rows import Group
from edgebench.api.row import Row
from edgebench.report.charts import lanes
from edgebench.report.charts.scales import AXIS_HEIGHT, latency_axis
from edgebench.report.figures import subplots
from edgebench.report.theme import INK, TEXT_WIDTH, Symbols

MOST_DOTS = 80
MEDIANS_WIDTH = 56


def height(rows: list[Row]) -> float:
    return len(rows) * lanes.LANE_HEIGHT + AXIS_HEIGHT


def draw(rows: list[Row], group: Group, symbols: Symbols, figure: Figure) -> None:
    axes = subplots(figure, left=lanes.NAMES_WIDTH, right=MEDIANS_WIDTH, bottom=AXIS_HEIGHT).item()
    runs = [_runs(row) for row in rows]
    dots = pd.DataFrame({"backend": [row["backend"] for row in rows], "ms": map(_thinned, runs)})
    dots = dots.explode("ms").reset_index(names="lane")
    # A strip plot's own jitter would differ from one report to the next.
    dots["lane"] += np.random.default_rng(0).uniform(-0.26, 0.26, len(dots))
    style = {"palette": symbols.colours, "s": 5, "alpha": 0.6, "linewidth": 0, "legend": False}
    sns.scatterplot(dots, x="ms", y="lane", hue="backend", ax=axes, **style)
    # Seaborn's box plot passes an argument that matplotlib is removing.
    axes.boxplot(
        runs,
        positions=range(len(rows)),
        orientation="horizontal",
        widths=0.72,
        boxprops={"color": INK, "linewidth": 0.5},
        medianprops={"color": INK, "linewidth": 0.9},
        whiskerprops={"visible": False},
        showcaps=False,
        showfliers=False,
    )
    # The scale is the whole group's, so that the parts of a split chart can be compared.
    every_run = [ms for row in group.measured for ms in _runs(row)]
    latency_axis(axes, min(every_run), max(every_run), group.is_emulated)
    axes.grid(axis="x")
    lanes.set_lanes(axes, len(rows))
    lanes.name_variants(axes, rows, symbols)
    for lane, row in enumerate(rows):
        median, edge = f"{significant(row['latency_ms'])} ms", TEXT_WIDTH - lanes.NAMES_WIDTH
        lanes.write_in(axes, lane, median, edge, size=lanes.NAME_SIZE, ha="right")


def _runs(row: Row) -> list[float]:
    # A run shorter than the clock's tick reads as 0, which a logarithmic axis cannot show.
    return [ms for ms in row["detail"]["latency_samples_ms"] if ms > 0] or [row["latency_ms"]]


def _thinned(runs: list[float]) -> list[float]:
    """Runs at even ranks, both extremes among them."""
    ranked = sorted(runs)
    return [ranked[round(at)] for at in np.linspace(0, len(runs) - 1, min(len(runs), MOST_DOTS))]
