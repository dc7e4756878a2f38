"""What was measured on what."""

from collections.abc import Iterator
from typing import Literal

from edgebench.analysis.quantities import (
    counted,
    listed,
    millions,
    percent,
    settings_text,
    share,
    whole,
)
from edgebench.analysis.recommendation import Recommendation
from edgebench.analysis.rows import distinct, gather, has_random_weights, is_ok
from edgebench.analysis.scales import scale_of
from edgebench.api.row import Row
from edgebench.api.run import ExportCheck
from edgebench.report.content.device import devices
from edgebench.report.content.measurements import Field, variant_table
from edgebench.report.content.problems import name_variants
from edgebench.report.document import Block, Column, Facts, Heading
from edgebench.report.theme import Symbols

Pairs = list[tuple[str, str]]


def provenance(recommendations: list[Recommendation], symbols: Symbols) -> Iterator[Block]:
    rows = [row for recommendation in recommendations for row in recommendation.group.rows]
    measured = [row for row in rows if is_ok(row)]
    yield Heading("What was measured on what")
    yield from devices(rows)
    for model, members in gather(measured, lambda row: row["model"]).items():
        yield Heading(f"Model {model}", level=3)
        yield Facts.known([fact for row in members for fact in _model(row)] + _notes(members))
    if options := _options(measured):
        yield Heading("Backends' options", level=3)
        yield Facts.known(options)
    if measured:
        yield Heading("Builds and their timing", level=3)
        yield variant_table(recommendations, BUILD, symbols, measured_only=True)


def build_facts(row: Row) -> Pairs:
    """All that is known of how one variant came about."""
    return [
        *_model(row),
        *((field.column.title, field.text(row)) for field in BUILD),
        ("Options", settings_text(row["detail"].get("options"))),
        ("Toolchain", settings_text(row.get("toolchain"))),
        ("Device", settings_text(row.get("hardware"))),
        ("Device state", settings_text(row.get("device_state"))),
        *(("Note", note) for note in row["detail"]["notes"]),
    ]


def _model(row: Row) -> Pairs:
    detail = row["detail"]
    data, reference = detail["data"], detail["reference_quality"]
    allowed = f"{share(detail['max_drop'])} of the reference's quality"
    score = "" if reference is None else scale_of(row).with_label(reference)
    return [
        ("Source", detail["source"]),
        ("Weights", "random: good for speed only" if has_random_weights(row) else ""),
        ("Export check", _export_check(detail.get("export_check"))),
        ("Work", f"{millions(row['macs'])} million MACs a sample" if row["macs"] else ""),
        ("Data", f"{data['name'] or 'random inputs'}, {counted(data['samples'], 'sample')}"),
        ("Preprocessing", settings_text(detail["preprocess"])),
        ("Decoding", settings_text(detail.get("decoding"))),
        ("Reference quality", score),
        ("Allowed loss", "" if has_random_weights(row) else allowed),
    ]


def _options(rows: list[Row]) -> Pairs:
    given = ((row["backend"], row["detail"].get("options")) for row in rows)
    return [(backend, settings_text(options)) for backend, options in given if options]


def _notes(rows: list[Row]) -> Pairs:
    pairs = []
    for note in distinct(note for row in rows for note in row["detail"]["notes"]):
        noted = [row for row in rows if note in row["detail"]["notes"]]
        scope = "" if len(noted) == len(rows) else f" ({name_variants(noted, among=rows)})"
        pairs.append(("Note", note + scope))
    return pairs


def _export_check(check: ExportCheck | None) -> str:
    if not check:
        return ""
    text = f"compared with {check['framework']} on {counted(check['samples'], 'sample')}"
    return text if check["sqnr_db"] is None else f"{text}: {whole(check['sqnr_db'])} dB SQNR"


def _recipe(row: Row) -> str:
    samples = row["detail"]["data"]["calibration_samples"]
    calibration = f"calibrated on {counted(samples, 'sample')}" if samples else None
    tf32 = {True: "TF32 allowed", False: "TF32 off", None: None}[row["detail"].get("tf32")]
    return listed(row["detail"]["recipe"], calibration, tf32)


def _macs(row: Row) -> str:
    macs = row["detail"]["macs_by_precision"] or {}
    total = sum(macs.values())
    kinds = sorted((kind for kind in macs if macs[kind]), key=macs.__getitem__, reverse=True)
    return listed(*(f"{kind} {percent(macs[kind] / total)} %" for kind in kinds))


def _timing(title: str, key: Literal["threads", "rounds", "samples"]) -> Field:
    return Field(Column(title, numeric=True), lambda row: whole(row["detail"]["timing"][key]))


BUILD = [
    Field(Column("Route"), lambda row: " → ".join(row["detail"]["route"])),
    Field(Column("Recipe"), _recipe),
    Field(Column("MACs ran in"), _macs),
    _timing("Threads", "threads"),
    _timing("Rounds", "rounds"),
    _timing("Runs", "samples"),
]
