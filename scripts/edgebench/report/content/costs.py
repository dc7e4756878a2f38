"""The charts of what variants cost: time, space and resources, as totals and over time."""

from collections.abc import Callable, Iterator
from functools import partial

from matplotlib.figure import Figure

from edgebench.analysis.priorities import has_throttled, leading
from edgebench.analysis.quantities import counted
from edgebench.analysis.recommendation import Recommendation
from edgebench.analysis.rows import Group, gather
from edgebench.api.row import Row
from edgebench.report.charts import bars, lanes, latency, timeline
from edgebench.report.content.measurements import ENERGY_TERMS, power_sources
from edgebench.report.document import Block, Chart, Heading, Paragraph
from edgebench.report.theme import Symbols
from edgebench.report.tracks import HIGHEST_LATENCY, known_tracks

MOST_TIMELINES, MOST_IN_A_TIMELINE = 12, 2 * timeline.MOST_COLUMNS
LATENCY = (
    "Boxes span the middle half of the timed runs. Dots are single runs, evenly thinned, from the "
    "fastest to the slowest. The median is on the right."
)
FOOTPRINT = "The size of what you deploy, and the peak memory of the process that runs it."
RESOURCES = (
    "Taken while the variant ran alone. CPU load and peak memory are those of its process. What "
    "was not measured has no bar."
)
TIMELINE = (
    "Each column is the timing of one variant, under its median latency; the recommended one's "
    "name is green. The variant first runs alone, and then in the timed rounds, which show as "
    f"stretches of latency; a triangle marks over {HIGHEST_LATENCY} %. The other lines are the "
    "whole device's, so they include loading and the others' turns. A break is a gap in the "
    "readings."
)
THROTTLING = "Throttling shows as a clock that falls while the latency rises."

Subject = tuple[Recommendation, str]  # and the stem of its files
Drawing = tuple[float, Callable[[Figure], None]]  # with its height


def costs(
    recommendations: list[Recommendation], stems: list[str], symbols: Symbols
) -> Iterator[Block]:
    subjects = list(zip(recommendations, stems, strict=True))
    yield from _latencies(subjects, symbols)
    yield from _bars("footprint", "Size and memory", FOOTPRINT, bars.FOOTPRINT, subjects, symbols)
    caption = _resources_caption([recommendation.group for recommendation in recommendations])
    yield from _bars("resources", "Resource use", caption, bars.RESOURCES, subjects, symbols)
    yield from _timelines(subjects, symbols)


def _latencies(subjects: list[Subject], symbols: Symbols) -> Iterator[Block]:
    heading = "Latency distributions"
    yield Heading(heading)
    yield Paragraph(LATENCY, quiet=True)
    for recommendation, stem in subjects:
        drawings: list[Drawing] = [
            (latency.height(rows), partial(latency.draw, rows, recommendation.group, symbols))
            for rows in lanes.split(recommendation.group.measured)
        ]
        yield from _numbered(
            f"latency-{stem}", f"{heading}: {recommendation.group.title}", drawings
        )


def _bars(
    kind: str,
    heading: str,
    caption: str,
    measures: list[bars.Measure],
    subjects: list[Subject],
    symbols: Symbols,
) -> Iterator[Block]:
    subjects = [
        (recommendation, stem)
        for recommendation, stem in subjects
        if bars.known(measures, recommendation.group)
    ]
    if subjects:
        yield Heading(heading)
        yield Paragraph(caption, quiet=True)
    measured = (row for recommendation, _ in subjects for row in recommendation.group.measured)
    by_model = gather(measured, lambda row: row["model"])
    for recommendation, stem in subjects:
        group = recommendation.group
        parts = [
            bars.Bars(bars.known(measures, group), rows, by_model[group.model], symbols)
            for rows in lanes.split(group.measured)
        ]
        drawings: list[Drawing] = [(part.height, part.draw) for part in parts]
        yield from _numbered(f"{kind}-{stem}", f"{heading}: {group.title}", drawings)


def _resources_caption(groups: list[Group]) -> str:
    energy = [ENERGY_TERMS] if any(group.has("energy_mj") for group in groups) else []
    return " ".join([RESOURCES, *energy, *power_sources([r for g in groups for r in g.measured])])


def _timelines(subjects: list[Subject], symbols: Symbols) -> Iterator[Block]:
    subjects = [
        (recommendation, stem)
        for recommendation, stem in subjects
        if _sampled(recommendation.group)
    ]
    if not subjects:
        return
    # Each takes half a page, so a large study gets those that have most to tell.
    by_need = sorted(subjects, key=lambda each: not has_throttled(each[0].group))
    chosen = {stem for _, stem in by_need[:MOST_TIMELINES]}
    shown = [(recommendation, stem) for recommendation, stem in subjects if stem in chosen]
    yield Heading("Over time")
    yield Paragraph(
        _timeline_caption([recommendation.group for recommendation, _ in shown]), quiet=True
    )
    if len(shown) < len(subjects):
        yield Paragraph(
            f"Of {len(subjects)} pairs of a model and a device, {len(shown)} are drawn, and those "
            "with a throttled variant were chosen first. Each timing.json holds its readings."
        )
    for recommendation, stem in shown:
        yield from _timeline(recommendation, stem, symbols)


def _timeline(recommendation: Recommendation, stem: str, symbols: Symbols) -> Iterator[Block]:
    sampled = _sampled(recommendation.group)
    by_need = leading(recommendation, sampled, throttled_first=True)
    rows = [row for row in sampled if any(row is each for each in by_need[:MOST_IN_A_TIMELINE])]
    if len(rows) < len(sampled):
        yield Paragraph(
            f"{recommendation.group.title}: {len(rows)} of {counted(len(sampled), 'variant')} "
            "are drawn, chosen in this order: the recommended one, the throttled, the fastest."
        )
    parts = [
        timeline.Timeline(part, rows, recommendation.winner, symbols)
        for part in lanes.split(rows, timeline.MOST_COLUMNS)
    ]
    drawings: list[Drawing] = [(part.height, part.draw) for part in parts]
    yield from _numbered(f"timeline-{stem}", f"Over time: {recommendation.group.title}", drawings)


def _timeline_caption(groups: list[Group]) -> str:
    rows = [row for group in groups for row in group.measured]
    has_clocks = any(track.key == "cpu_mhz" for track in known_tracks(rows))
    return " ".join([TIMELINE, *([THROTTLING] if has_clocks else []), *power_sources(rows)])


def _sampled(group: Group) -> list[Row]:
    return [row for row in group.measured if known_tracks([row])]


def _numbered(name: str, title: str, drawings: list[Drawing]) -> Iterator[Chart]:
    for number, (height, draw) in enumerate(drawings, start=1):
        part = f" ({number} of {len(drawings)})" if len(drawings) > 1 else ""
        suffix = f"_part{number}" if number > 1 else ""
        yield Chart(name + suffix, title + part, height, draw)
