"""The rows that come from logs, which the workflow did not measure."""

from collections.abc import Callable, Iterator

from edgebench.analysis.layers.side_by_side import profiled
from edgebench.analysis.quantities import listed, significant, whole
from edgebench.analysis.rows import finding_codes, gather, is_ok
from edgebench.api.row import Row
from edgebench.report.content.layers import slowest_layers
from edgebench.report.document import (
    Block,
    Column,
    Facts,
    Heading,
    Paragraph,
    Table,
    TableRow,
    TableSection,
)

TERMS = (
    "These figures were read from trtexec's output. Nothing was run, quality is unknown, and they "
    "take no part in a recommendation."
)
FIELDS: list[tuple[Column, Callable[[Row], str]]] = [
    (Column("Import"), lambda row: row["imported"] or ""),
    (Column("Declared"), lambda row: row["precision"] or ""),
    (Column("Batch", numeric=True), lambda row: whole(row["batch"])),
    (Column("Latency", "ms", numeric=True), lambda row: significant(row["latency_ms"])),
    (Column("Copy", "ms", numeric=True), lambda row: significant(row["copy_ms"])),
    (Column("Compute", "ms", numeric=True), lambda row: significant(row["compute_ms"])),
    (Column("Rate", "GOP/s", numeric=True), lambda row: significant(row["gops"])),
    (Column("Findings"), lambda row: listed(*finding_codes(row)) if is_ok(row) else row["status"]),
]


def imported(rows: list[Row]) -> Iterator[Block]:
    if not rows:
        return
    yield Heading("Imported logs")
    yield Paragraph(TERMS, quiet=True)
    yield imported_table(rows)
    if told := [(row["imported"] or "", text) for row in rows for text in _remarks(row)]:
        yield Facts(told)
    if titled := [(f"{row['imported']} (imported)", row) for row in profiled(rows)]:
        yield Heading("Their slowest layers", level=3)
        yield slowest_layers(titled)


def imported_table(rows: list[Row]) -> Table:
    fields = [(column, text) for column, text in FIELDS if any(map(text, rows))]
    sections = [
        TableSection(title, [TableRow([text(row) for _, text in fields]) for row in members])
        for title, members in gather(rows, _title).items()
    ]
    return Table([column for column, _ in fields], sections)


def _title(row: Row) -> str:
    model = None if row["model"] == row["imported"] else row["model"]
    device = None if row["device"] == "imported" else row["device"]
    return " · ".join(filter(None, ["Imported", model, device]))


def _remarks(row: Row) -> Iterator[str]:
    if row["reason"]:
        yield row["reason"]
    for finding in row["detail"]["findings"]:
        yield f"{finding['code']}: {finding['evidence']} {finding['advice']}"
    layers = row["detail"].get("layers")
    yield from dict.fromkeys(
        [*row["detail"].get("notes", []), *(layers["notes"] if layers else [])]
    )
