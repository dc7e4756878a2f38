"""Quality against latency, with size as bubble area and the Pareto front."""

from itertools import pairwise

from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator
from matplotlib.transforms import Bbox

from edgebench.analysis.quantities import metric_name
from edgebench.analysis.ranking import pareto_front
from edgebench.analysis.recommendation import Answer
from edgebench.analysis.rows import Group, Row, is_emulated, variant_name
from edgebench.report.canvas import Canvas, marker_size
from edgebench.report.charts import key
from edgebench.report.charts.labels import Point, label_points
from edgebench.report.charts.scales import AXIS_HEIGHT, latency_axis
from edgebench.report.font import Font
from edgebench.report.theme import MUTED, TEXT_WIDTH, Symbols

PLOT_LEFT = 42
PLOT_WIDTH = TEXT_WIDTH - PLOT_LEFT - key.WIDTH - 18
LABEL, WINNER_LABEL = Font(6.5, MUTED), Font(7, bold=True)


def height(group: Group) -> float:
    return max(245, key.Key(_scored(group)).height)


def draw(answer: Answer, symbols: Symbols, canvas: Canvas) -> None:
    rows = _scored(answer.group)
    legend = key.Key(rows)
    plot = Bbox.from_bounds(PLOT_LEFT, 0, PLOT_WIDTH, height(answer.group) - AXIS_HEIGHT)
    axes = canvas.axes(*plot.bounds)
    front = pareto_front(rows)
    lines = {name: axes.axhline(level) for name, level in _levels(rows).items()}
    _draw_bubbles(axes, rows, symbols, legend)
    _set_scales(axes, rows)
    _style_lines(lines | {"Pareto front": _draw_front(axes, front)})
    legend.draw(symbols, canvas.moved(TEXT_WIDTH - key.WIDTH, 0))

    points = [
        Point(
            *canvas.locate(axes, row["latency_ms"], 100 * row["quality"]),
            radius=0.62 * legend.area(row["size_bytes"]) ** 0.5,
            name=variant_name(row),
            font=WINNER_LABEL if row is answer.winner else LABEL,
        )
        for row in sorted(rows, key=lambda row: (row is not answer.winner, row not in front))
    ]
    label_points(points, _level_lines(axes, rows, front, canvas), plot, canvas)


def _scored(group: Group) -> list[Row]:
    return [row for row in group.measured if row["quality"] is not None]


def _levels(rows: list[Row]) -> dict[str, float]:
    """The qualities, in percent, that are marked across the whole plot."""
    reference, max_drop = rows[0]["detail"]["reference_quality"], rows[0]["detail"]["max_drop"]
    if reference is None:
        return {}
    return {"Reference": 100 * reference, "Allowed loss": 100 * reference * (1 - max_drop)}


def _front_corners(axes: Axes, front: list[Row]) -> list[tuple[float, float]]:
    """From the plot's lower edge to its right one, so that a front of one variant shows too."""
    points = [(row["latency_ms"], 100 * row["quality"]) for row in front]
    if not points:
        return []
    return [(points[0][0], axes.get_ylim()[0]), *points, (axes.get_xlim()[1], points[-1][1])]


def _draw_front(axes: Axes, front: list[Row]) -> Line2D:
    corners = _front_corners(axes, front)
    latencies, qualities = [x for x, _ in corners], [y for _, y in corners]
    return axes.step(latencies, qualities, where="post", scalex=False, scaley=False)[0]


def _style_lines(lines: dict[str, Line2D]) -> None:
    for name, line in lines.items():
        colour, dashes = key.LINES[name]
        line.set(color=colour, linestyle=dashes, linewidth=0.7)


def _level_lines(axes: Axes, rows: list[Row], front: list[Row], canvas: Canvas) -> list[Bbox]:
    """Where horizontal lines run on the canvas: one would strike a label through."""
    spans = [(*axes.get_xlim(), level) for level in _levels(rows).values()]
    spans += [(start, end, y) for (start, y), (end, _) in pairwise(_front_corners(axes, front))]
    return [
        Bbox([canvas.locate(axes, start, level), canvas.locate(axes, end, level)]).padded(0.5)
        for start, end, level in spans
    ]


def _draw_bubbles(axes: Axes, rows: list[Row], symbols: Symbols, legend: key.Key) -> None:
    # Large bubbles go first, so that they hide no small one.
    for row in sorted(rows, key=lambda row: -legend.area(row["size_bytes"])):
        symbol, latency = symbols.of(row), row["latency_ms"]
        if None not in (bounds := (row["quality_low"], row["quality_high"])):
            axes.plot(
                [latency] * 2, [100 * b for b in bounds], color=symbol.colour, lw=0.8, alpha=0.4
            )
        axes.plot(
            latency,
            100 * row["quality"],
            marker=symbol.marker,
            markersize=marker_size(symbol.marker, legend.area(row["size_bytes"])),
            color=symbol.colour,
            markeredgecolor="white",
            markeredgewidth=0.6,
            alpha=0.88,
            zorder=3,
        )


def _set_scales(axes: Axes, rows: list[Row]) -> None:
    latencies = [row["latency_ms"] for row in rows]
    latency_axis(axes, min(latencies), max(latencies), is_emulated(rows[0]))
    low, high = axes.dataLim.intervaly
    margin = max(0.1 * (high - low), 0.2)
    ticks = MaxNLocator(6, steps=[1, 2, 5, 10]).tick_values(low - margin, high + margin)
    axes.set_yticks([tick for tick in ticks if 0 <= round(tick, 6) <= 100])
    axes.set_ylim(low - margin, high + margin)
    axes.set_ylabel(f"Quality: {metric_name(rows[0]['metric'])} (%)")
    axes.grid()
