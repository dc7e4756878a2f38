"""The section on where the time goes: the slowest layers, side by side, and rooflines."""

from collections.abc import Callable, Iterator

from edgebench.analysis.layers.side_by_side import (
    layers_of,
    name_of,
    placed,
    profiled,
    roofs,
    side_by_side,
    table_of,
)
from edgebench.analysis.priorities import leading
from edgebench.analysis.quantities import enumerated, percent, significant
from edgebench.analysis.recommendation import Recommendation
from edgebench.analysis.rows import gather, group_rows, is_emulated, variant_name
from edgebench.api.profile import LayerRow
from edgebench.api.row import Row
from edgebench.report.charts.layers import SideBySide
from edgebench.report.charts.roofline import Roofline, roof_name
from edgebench.report.content.problems import name_by_cause
from edgebench.report.document import (
    Block,
    Chart,
    Column,
    Facts,
    Heading,
    Paragraph,
    Table,
    TableRow,
    TableSection,
)
from edgebench.report.stems import device_stems
from edgebench.report.theme import Symbols

MOST_GROUPS, MOST_VARIANTS, MOST_LANES = 12, 12, 12
LISTED_VARIANTS, LISTED_LAYERS, MODELS_NAMED = 3, 5, 3
LONGEST_NAME = 44
INTRODUCTION = (
    "From each runtime's own profiler, in a pass of its own, which slows small layers most. Listed "
    "are the recommended variant and the fastest others; each one's layers.csv has every layer. "
    "A layer is named after its first node, and +2 means that two more were fused with it."
)
ROOFLINE = (
    "A mark is a layer, and its area its share of the run. Under a roof's slope, memory limits a "
    "layer; under its flat part, arithmetic. One whose data stays in a cache can pass the slope."
)
FIELDS: list[tuple[Column, Callable[[LayerRow], str]]] = [
    (Column("Layer"), lambda layer: _ending(name_of(layer))),
    (Column("Operator"), lambda layer: _ending(layer["op"] or "")),
    (Column("Precision"), lambda layer: layer["precision"] or ""),
    (Column("On"), lambda layer: layer["placement"] or ""),
    (Column("Time", "ms", numeric=True), lambda layer: significant(layer["time_ms"])),
    (Column("Share", "%", numeric=True), lambda layer: percent(layer["share"])),
    (Column("Rate", "GOP/s", numeric=True), lambda layer: significant(layer["gops"])),
    (Column("Bound"), lambda layer: layer["bound"] or ""),
]


def layers(
    recommendations: list[Recommendation], stems: list[str], symbols: Symbols
) -> Iterator[Block]:
    measured = [row for recommendation in recommendations for row in recommendation.group.measured]
    lacking = [(row, cause) for row in measured if (cause := row["detail"].get("no_layers"))]
    subjects = [
        (a, s) for a, s in zip(recommendations, stems, strict=True) if profiled(a.group.measured)
    ]
    if not (subjects or lacking):
        return
    yield Heading("Where the time goes")
    yield Paragraph(INTRODUCTION, quiet=True)
    if len(subjects) > MOST_GROUPS:
        yield Paragraph(f"Of {len(subjects)} models and devices, {MOST_GROUPS} are shown.")
    for recommendation, stem in subjects[:MOST_GROUPS]:
        yield from _of_group(recommendation, stem, symbols)
    if told := name_by_cause([*lacking, *_notes(measured)], among=measured):
        yield Facts(told)
    yield from _rooflines([row for row in measured if placed(row)], symbols)


def slowest_layers(titled: list[tuple[str, Row]]) -> Table:
    sections = [
        TableSection(
            title,
            [TableRow([text(e) for _, text in FIELDS]) for e in layers_of(row)[:LISTED_LAYERS]],
            caution=is_emulated(row),
        )
        for title, row in titled
    ]
    return Table([column for column, _ in FIELDS], sections)


def _of_group(recommendation: Recommendation, stem: str, symbols: Symbols) -> Iterator[Block]:
    group, rows = recommendation.group, profiled(recommendation.group.measured)
    by_need = leading(recommendation, rows)
    yield slowest_layers(
        [(f"{group.title} · {variant_name(row)}", row) for row in by_need[:LISTED_VARIANTS]]
    )
    rows = [row for row in rows if any(row is each for each in by_need[:MOST_VARIANTS])]
    if works := side_by_side(rows, MOST_LANES):
        chart = SideBySide(rows, works, symbols)
        title = f"Layers side by side: {group.title}"
        yield Chart(f"layers-{stem}", title, chart.height, chart.draw)


def _notes(rows: list[Row]) -> list[tuple[Row, str]]:
    return [(row, note) for row in profiled(rows) for note in table_of(row)["notes"]]


def _rooflines(rows: list[Row], symbols: Symbols) -> Iterator[Block]:
    if rows:
        yield Heading("Rooflines")
        yield Paragraph(ROOFLINE, quiet=True)
    by_device = gather(rows, lambda row: row["device"])
    for stem, members in zip(device_stems([*by_device]), by_device.values(), strict=True):
        groups, chart = group_rows(members), Roofline(members, symbols)
        models = [group.model for group in groups]
        what = enumerated(models) if len(models) <= MODELS_NAMED else f"{len(models)} models"
        title = f"Roofline: {what} on {groups[0].place}"
        yield Chart(f"roofline-{stem}", title, chart.height, chart.draw)
        yield Paragraph(_sources(members), quiet=True)


def _sources(rows: list[Row]) -> str:
    by_source = gather(roofs(rows), lambda peak: peak["source"].rstrip("."))
    sentences = [f"{enumerated([*map(roof_name, p)])}: {text}." for text, p in by_source.items()]
    return " ".join(sentences) or "This device's peaks are unknown; `peaks` can state them."


def _ending(name: str) -> str:
    """Exporters put what tells names apart at their end."""
    return name if len(name) <= LONGEST_NAME else f"…{name[1 - LONGEST_NAME :]}"
