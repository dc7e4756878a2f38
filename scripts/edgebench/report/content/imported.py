"""The rows that come from logs, which the workflow did not measure."""

from collections.abc import Iterator

from edgebench.analysis.layers.side_by_side import profiled
from edgebench.analysis.quantities import listed, whole
from edgebench.analysis.rows import finding_codes, gather, is_ok
from edgebench.api.row import Row
from edgebench.report.content.layers import slowest_layers
from edgebench.report.content.measurements import LATENCY
from edgebench.report.document import Block, Facts, Heading, Paragraph, Table
from edgebench.report.tables import known_fields, number, section, table, words

TERMS = (
    "These figures were read from trtexec's output. Nothing was run, quality is unknown, and they "
    "take no part in a recommendation."
)
FIELDS = [
    words("Import", "imported"),
    words("Declared", "precision"),
    number("Batch", "", "batch", whole),
    LATENCY,
    number("Copy", "ms", "copy_ms"),
    number("Compute", "ms", "compute_ms"),
    number("Rate", "GOP/s", "gops"),
    words("Findings", lambda row: listed(*finding_codes(row)) if is_ok(row) else row["status"]),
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
    fields, by_title = known_fields(FIELDS, rows), gather(rows, _title)
    return table(fields, *(section(fields, members, title) for title, members in by_title.items()))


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
