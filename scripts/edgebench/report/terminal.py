"""The short form of the report, which the workflow prints last."""

import textwrap
from itertools import zip_longest

from edgebench.analysis.recommendation import decide
from edgebench.analysis.rows import Row, group_rows, is_ok
from edgebench.report.content.across_models import conclusions
from edgebench.report.content.imported import imported_table
from edgebench.report.content.measurements import BRIEF, variant_table
from edgebench.report.content.problems import reasons, rows_by_finding
from edgebench.report.content.recommendation import briefs
from edgebench.report.document import Table, one_line
from edgebench.report.theme import Symbols

WIDTH = 110
NAME_WIDTHS = (24, 18, 14, 11)


def to_terminal(rows: list[Row], imports: list[Row] | None = None) -> str:
    answers = [decide(group) for group in group_rows(rows)]
    codes = [f"{code} ({len(raised)})" for code, raised in rows_by_finding(rows).items()]
    paragraphs = [
        [_fill(text) for text in [*briefs(answers), *conclusions(answers)]],
        [_fill(f"{variants}: {reason}") for variants, reason in reasons(rows)],
        [_fill(f"Findings: {', '.join(codes)}")] if codes else [],
        _fitted(variant_table(answers, BRIEF, Symbols(rows))) if rows else [],
        [_fill(f"{row['imported']}: {row['reason']}") for row in imports or [] if not is_ok(row)],
        _fitted(imported_table(imports)) if imports else [],
    ]
    return "\n\n".join("\n".join(lines) for lines in paragraphs if lines) + "\n"


def _fill(text: str) -> str:
    # Words stay whole, so that a log's path can be copied.
    return textwrap.fill(
        one_line(text),
        WIDTH,
        subsequent_indent="  ",
        break_long_words=False,
        break_on_hyphens=False,
    )


def _fitted(table: Table) -> list[str]:
    """Names are wrapped as little as lets the table fit."""
    for name_width in NAME_WIDTHS:
        lines = _aligned(table, name_width)
        if max(map(len, lines)) <= WIDTH:
            break
    return lines


def _aligned(table: Table, name_width: int) -> list[str]:
    limits = [WIDTH if column.numeric else name_width for column in table.columns]
    header = [[c.title for c in table.columns], [c.unit for c in table.columns]]
    sections = [
        (section.title, [line for row in section.rows for line in _wrapped(row.cells, limits)])
        for section in table.sections
    ]
    every_line = header + [line for _, lines in sections for line in lines]
    widths = [max(map(len, cells)) for cells in zip(*every_line, strict=True)]

    def align(cells: list[str]) -> str:
        padded = (
            cell.rjust(width) if column.numeric else cell.ljust(width)
            for cell, width, column in zip(cells, widths, table.columns, strict=True)
        )
        return f"  {'  '.join(padded)}".rstrip()

    text = [align(cells) for cells in header if any(cells)]
    for title, lines in sections:
        text += [_fill(title), *map(align, lines)]
    return text


def _wrapped(cells: list[str], widths: list[int]) -> list[list[str]]:
    columns = (
        textwrap.wrap(one_line(cell), width) for cell, width in zip(cells, widths, strict=True)
    )
    return [list(line) for line in zip_longest(*columns, fillvalue="")]
