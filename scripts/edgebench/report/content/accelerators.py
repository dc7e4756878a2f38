"""Where an accelerator's variants ran, and what one run consists of."""

from collections.abc import Iterator
from dataclasses import replace

from edgebench.analysis.quantities import listed, percent, significant, whole
from edgebench.analysis.recommendation import Recommendation
from edgebench.api.row import Row
from edgebench.api.run import Placement
from edgebench.report.content.measurements import Field, variant_table
from edgebench.report.document import Block, Column, Heading, Paragraph
from edgebench.report.theme import Symbols

PLACEMENT_TERMS = (
    "Read back from what was built. Where the toolchain does not tell, the share is empty."
)
PARTS_TERMS = (
    "Medians from a pass of their own, so they need not add up to the latency. Enqueueing is the "
    "CPU's time to start the work, and overlaps computing."
)


def accelerators(recommendations: list[Recommendation], symbols: Symbols) -> Iterator[Block]:
    for title, key, fields, terms in (
        ("Placement", "placement", PLACEMENT, PLACEMENT_TERMS),
        ("Parts of a run", "parts", PARTS, PARTS_TERMS),
    ):
        telling = [_only_with(key, each) for each in recommendations]
        if any(each.group.rows for each in telling):
            yield Heading(title, level=3)
            yield variant_table(telling, fields, symbols, measured_only=True)
            yield Paragraph(terms, quiet=True)


def _only_with(key: str, recommendation: Recommendation) -> Recommendation:
    rows = [row for row in recommendation.group.measured if row["detail"].get(key)]
    return replace(recommendation, group=replace(recommendation.group, rows=rows))


def _placement(row: Row) -> Placement:
    assert row["detail"]["placement"]
    return row["detail"]["placement"]


def _told(row: Row) -> str:
    told = _placement(row)["told"].items()
    return listed(*(f"{name}: {_text(value)}" for name, value in told))


def _text(value: str | float) -> str:
    if isinstance(value, str):
        return value
    return whole(value) if isinstance(value, int) else significant(value)


def _part(title: str, unit: str, key: str) -> Field:
    column = Column(title, unit, numeric=True)
    return Field(column, lambda row: significant(row["detail"]["parts"].get(key)))


PLACEMENT = [
    Field(Column("Accelerator"), lambda row: _placement(row)["accelerator"]),
    Field(Column("On it", "% of MACs", numeric=True), lambda row: percent(row["offload_share"])),
    Field(
        Column("Fell back", "layers", numeric=True),
        lambda row: whole(len(_placement(row)["fallback"]) or None),
    ),
    Field(Column("The toolchain tells"), _told),
]
PARTS = [
    Field(Column("Latency", "ms", numeric=True), lambda row: significant(row["latency_ms"])),
    _part("Copy in", "ms", "copy_in_ms"),
    _part("Compute", "ms", "compute_ms"),
    _part("Copy out", "ms", "copy_out_ms"),
    _part("Enqueue", "ms", "enqueue_ms"),
    _part("DDR read", "MB", "ddr_read_mb"),
    _part("DDR written", "MB", "ddr_write_mb"),
]
