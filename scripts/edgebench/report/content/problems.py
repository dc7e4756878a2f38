"""The findings, and the variants that lack a measurement."""

from collections.abc import Iterator

from edgebench.report.document import Block, Facts, Heading, Paragraph
from edgebench.report.quantities import counted
from edgebench.report.rows import (
    Group,
    Row,
    distinct,
    finding_codes,
    gather,
    group_rows,
    is_ok,
    variant_name,
)

# These say that a result is wrong, not merely slow or uncertain.
GRAVE_FINDINGS = ("output_mismatch", "suspect_reference", "random_weights", "quality_drop")
QUANTIZED_SOURCE = "The source is already quantized, so it has only INT8 variants."


def rows_by_finding(rows: list[Row]) -> dict[str, list[Row]]:
    codes = distinct(code for row in rows for code in finding_codes(row))
    affected = {code: [row for row in rows if code in finding_codes(row)] for code in codes}
    # What nearly every row has says least about any of them, and must not crowd out the rest.
    codes.sort(key=lambda code: (code not in GRAVE_FINDINGS, len(affected[code])))
    return {code: affected[code] for code in codes}


def findings(rows: list[Row]) -> Iterator[Block]:
    measured = [row for row in rows if is_ok(row)]
    if not measured:
        return
    yield Heading("Findings")
    by_code = rows_by_finding(measured)
    if not by_code:
        yield Paragraph("None.")
    for code, affected in by_code.items():
        raised = [
            (row, f) for row in affected for f in row["detail"]["findings"] if f["code"] == code
        ]
        yield Heading(f"{code} · {counted(len(affected), 'variant')}", level=3)
        yield Facts(
            [
                (name_variants([row for row, _ in cases], among=measured), evidence)
                for evidence, cases in gather(raised, lambda case: case[1]["evidence"]).items()
            ]
            + [("What to try", advice) for advice in distinct(f["advice"] for _, f in raised)]
        )


def gaps(rows: list[Row]) -> Iterator[Block]:
    if missing := reasons(rows):
        yield Heading("Not measured")
        yield Facts(missing)


def reasons(rows: list[Row]) -> list[tuple[str, str]]:
    """Which variants lack a measurement, and why; those with one cause are named together."""
    lacking = [(row, _cause(row, group)) for group in group_rows(rows) for row in group.rows]
    return [
        (name_variants([row for row, _ in cases], among=rows), cause)
        for cause, cases in gather(lacking, lambda case: case[1]).items()
        if cause
    ]


def name_variants(rows: list[Row], among: list[Row]) -> str:
    """Name some of a study's variants in as few words as tell them from the others."""
    if len(rows) == len(among) > 1:
        return f"All {len(rows)} variants"
    wholes = {(group.model, group.device): group.rows for group in group_rows(among)}
    one_device = len({device for _, device in wholes}) == 1
    names = []
    for group in group_rows(rows):
        variants = _within_group(group.rows, wholes[group.model, group.device])
        place = group.model if one_device else group.title
        names.append(variants if len(wholes) == 1 else f"{place} · {variants}")
    return "; ".join(names)


def _within_group(rows: list[Row], whole: list[Row]) -> str:
    if len(rows) == len(whole) > 1:
        return f"all {len(rows)} variants"
    precisions = distinct(row["precision"] for row in rows)
    if len(precisions) < len(rows) == sum(row["precision"] in precisions for row in whole):
        return f"every {' and '.join(precisions)} variant"
    return ", ".join(map(variant_name, rows))


def _cause(row: Row, group: Group) -> str | None:
    if not is_ok(row):
        if group.is_quantized and row["detail"]["precision_kind"] != "int8":
            return QUANTIZED_SOURCE
        return row["reason"] or row["status"]
    # A quantized source has no float baseline, and nothing can be done about that.
    precision = row["detail"]["baseline"].rpartition("/")[2]
    can_exist = not group.is_quantized or any(r["precision"] == precision for r in group.measured)
    return f"No speedup measured. {row['reason']}" if row["reason"] and can_exist else None
