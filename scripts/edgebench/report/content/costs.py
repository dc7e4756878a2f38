"""The charts of what variants cost: time, space and resources, as totals and over time."""

from collections.abc import Callable, Iterator
from functools import partial

from matplotlib.figure import Figure

from edgebench.analysis.quantities import counted, enumerated
from edgebench.analysis.recommendation import Answer, fastest_first
from edgebench.analysis.rows import Group, Row, distinct, gather, is_throttled
from edgebench.report.charts import bars, lanes, latency, timeline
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
ENERGY_TERMS = "Energy is the power, with what is drawn at rest, times one batch's median latency."
TIMELINE = (
    "Each column is the timing of one variant, under its median latency; the recommended one's "
    "name is green. The variant first runs alone, and then in the timed rounds, which show as "
    f"stretches of latency; a triangle marks over {HIGHEST_LATENCY} %. The other lines are the "
    "whole device's, so they include loading and the others' turns. A break is a gap in the "
    "readings."
)
THROTTLING = "Throttling shows as a clock that falls while the latency rises."

Subject = tuple[Answer, str]  # and the stem of its files
Drawing = tuple[float, Callable[[Figure], None]]  # with its height


def costs(answers: list[Answer], stems: list[str], symbols: Symbols) -> Iterator[Block]:
    subjects = list(zip(answers, stems, strict=True))
    yield from _latencies(subjects, symbols)
    yield from _bars("footprint", "Size and memory", FOOTPRINT, bars.FOOTPRINT, subjects, symbols)
    caption = _resources_caption([answer.group for answer in answers])
    yield from _bars("resources", "Resource use", caption, bars.RESOURCES, subjects, symbols)
    yield from _timelines(subjects, symbols)


def _latencies(subjects: list[Subject], symbols: Symbols) -> Iterator[Block]:
    heading = "Latency distributions"
    yield Heading(heading)
    yield Paragraph(LATENCY, quiet=True)
    for answer, stem in subjects:
        drawings: list[Drawing] = [
            (latency.height(rows), partial(latency.draw, rows, answer.group, symbols))
            for rows in lanes.split(answer.group.measured)
        ]
        yield from _numbered(f"latency-{stem}", f"{heading}: {answer.group.title}", drawings)


def _bars(
    kind: str,
    heading: str,
    caption: str,
    measures: list[bars.Measure],
    subjects: list[Subject],
    symbols: Symbols,
) -> Iterator[Block]:
    subjects = [(answer, stem) for answer, stem in subjects if bars.known(measures, answer.group)]
    if subjects:
        yield Heading(heading)
        yield Paragraph(caption, quiet=True)
    measured = (row for answer, _ in subjects for row in answer.group.measured)
    by_model = gather(measured, lambda row: row["model"])
    for answer, stem in subjects:
        group = answer.group
        parts = [
            bars.Bars(bars.known(measures, group), rows, by_model[group.model], symbols)
            for rows in lanes.split(group.measured)
        ]
        drawings: list[Drawing] = [(part.height, part.draw) for part in parts]
        yield from _numbered(f"{kind}-{stem}", f"{heading}: {group.title}", drawings)


def _resources_caption(groups: list[Group]) -> str:
    energy = [ENERGY_TERMS] if any(group.has("energy_mj") for group in groups) else []
    return " ".join([RESOURCES, *energy, *power_sources([r for g in groups for r in g.measured])])


def power_sources(rows: list[Row]) -> Iterator[str]:
    """What each device's power covers: a board's input and a CPU's package do not compare."""
    for source, members in gather(rows, lambda row: row["detail"].get("power_source")).items():
        if source:
            devices = enumerated(distinct(row["device"] for row in members))
            yield f"Power on {devices} is from {source.rstrip('.')}."


def _timelines(subjects: list[Subject], symbols: Symbols) -> Iterator[Block]:
    subjects = [(answer, stem) for answer, stem in subjects if _sampled(answer.group)]
    if not subjects:
        return
    # Each takes half a page, so a large study gets those that have most to tell.
    by_need = sorted(subjects, key=lambda each: not any(map(is_throttled, each[0].group.measured)))
    chosen = {stem for _, stem in by_need[:MOST_TIMELINES]}
    shown = [(answer, stem) for answer, stem in subjects if stem in chosen]
    yield Heading("Over time")
    yield Paragraph(_timeline_caption([answer.group for answer, _ in shown]), quiet=True)
    if len(shown) < len(subjects):
        yield Paragraph(
            f"Of {len(subjects)} pairs of a model and a device, {len(shown)} are drawn, and those "
            "with a throttled variant were chosen first. Each timing.json holds its readings."
        )
    for answer, stem in shown:
        yield from _timeline(answer, stem, symbols)


def _timeline(answer: Answer, stem: str, symbols: Symbols) -> Iterator[Block]:
    sampled = _sampled(answer.group)
    by_need = sorted(
        fastest_first(sampled), key=lambda row: (row is not answer.winner, not is_throttled(row))
    )
    rows = [row for row in sampled if any(row is each for each in by_need[:MOST_IN_A_TIMELINE])]
    if len(rows) < len(sampled):
        yield Paragraph(
            f"{answer.group.title}: {len(rows)} of {counted(len(sampled), 'variant')} are drawn, "
            "chosen in this order: the recommended one, the throttled, the fastest."
        )
    parts = [
        timeline.Timeline(part, rows, answer.winner, symbols)
        for part in lanes.split(rows, timeline.MOST_COLUMNS)
    ]
    drawings: list[Drawing] = [(part.height, part.draw) for part in parts]
    yield from _numbered(f"timeline-{stem}", f"Over time: {answer.group.title}", drawings)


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
