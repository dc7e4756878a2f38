"""The `plot` stage: one sweep's PDF."""

import json
from collections import Counter
from collections.abc import Iterator
from typing import Any

from matplotlib.backends.backend_pdf import PdfPages

from edgebench.analysis.quantities import counted, significant
from edgebench.analysis.rows import Row, distinct
from edgebench.report.document import Block, Document, Facts, Heading, Paragraph
from edgebench.report.pdf.pages import draw_pages
from edgebench.report.sweeps.grid import charts
from edgebench.report.sweeps.points import grouped, settings_of, variant_of
from edgebench.report.theme import Symbols, house_style
from edgebench.stages.requests import PlotRequest

POINTS_NAMED = 4
READING = (
    "Each plot has its own scale. Swept values are evenly spaced, so that 1,000 and 1,024 stay "
    "apart. GB/s counts inputs, weights and outputs once. The share is of the peak of the unit and "
    "precision that did the work. A hollow marker did not run as asked: in the lanes below, red "
    "left its accelerator, amber ran in another precision, and a cross has no result."
)

Sweep = dict[str, Any]


def run(request: PlotRequest) -> None:
    sweep = json.loads(request.summary.read_text(encoding="utf-8"))
    metadata = {"Title": f"edgebench sweep {sweep['name']}", "CreationDate": None}
    with house_style(), PdfPages(request.pdf, metadata=metadata) as pages:
        for figure in draw_pages(compose(sweep)):
            pages.savefig(figure)


def compose(sweep: Sweep) -> Document:
    rows, keys = sweep["rows"], sweep["keys"]
    swept = [key for key in keys if len({row[key] for row in rows}) > 1] or keys[:1]
    fixed = settings_of(rows[0], [key for key in keys if key not in swept])
    statuses = Counter(row["status"] for row in rows)
    counts = ", ".join(f"{count} {status}" for status, count in statuses.most_common())
    subject = f"{sweep['op'] or sweep['model']}{f' with {fixed}' if fixed else ''}"
    document: Document = [
        Heading(f"Sweep {sweep['name']}", 1),
        Paragraph(f"{subject}: {counted(len(rows), 'row')} ({counts})."),
        Facts.known(list(_peaks(rows))),
    ]
    if statuses["ok"]:
        document.append(Paragraph(READING, quiet=True))
    symbols = Symbols(rows)
    for own in grouped(rows, ["device"]):
        if any(row["status"] == "ok" for row in own):
            for key in swept:
                document += charts(own, key, [each for each in swept if each != key], symbols)
    return [*document, *_problems(rows, swept)]


def _peaks(rows: list[Row]) -> Iterator[tuple[str, str]]:
    for row in (row for row in rows if row["status"] == "ok"):
        label = f"Peak of {row['device']}, {row['placement'] or 'unknown unit'}"
        label += f", {row['ran_in'] or 'unknown precision'}"
        if peak := row["peak"]:
            memory = f", {significant(peak['gb_per_s'])} GB/s" if peak["gb_per_s"] else ""
            yield label, f"{significant(peak['gops'])} GOP/s{memory}: {peak['source']}"
        else:
            yield label, "Not known, so there is no share of it."


def _problems(rows: list[Row], swept: list[str]) -> Iterator[Block]:
    """Each kind once for a variant, in the words of its first point."""
    found: dict[tuple[str, str], list[tuple[Row, str]]] = {}
    for row in rows:
        told = [(each["code"], each["evidence"]) for each in row["evidence"]]
        for kind, sentence in told if row["status"] == "ok" else [(row["status"], row["reason"])]:
            found.setdefault((kind, f"{variant_of(row)} on {row['device']}"), []).append(
                (row, sentence)
            )
    if found:
        yield Heading("Findings, and points without a result")
    for kind in distinct(kind for kind, _ in found):
        yield Heading(kind, 3)
        yield Facts([(key[1], _told(each, swept)) for key, each in found.items() if key[0] == kind])


def _told(cases: list[tuple[Row, str]], swept: list[str]) -> str:
    first, *others = (settings_of(row, swept) for row, _ in cases)
    named = "; ".join(others[:POINTS_NAMED])
    more = f"; and {len(others) - POINTS_NAMED} more" if len(others) > POINTS_NAMED else ""
    return f"At {first}: {cases[0][1]}{f' Also at {named}{more}.' if others else ''}"
