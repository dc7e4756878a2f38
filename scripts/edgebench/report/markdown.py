"""Renders a document as GitHub-flavoured Markdown."""

import re
from collections.abc import Iterable, Iterator

from edgebench.report.document import (
    Block,
    Callout,
    Chart,
    Document,
    Facts,
    Heading,
    Paragraph,
    Table,
    one_line,
)

# An underscore inside a word is no markup; leaving it keeps finding codes easy to search for.
INLINE_MARKUP = re.compile(r"[\\`*\[\]<>|$~&#]|(?<![^\W_])_|_(?![^\W_])")
LIST_MARKER = re.compile(r"^(\d+(?=[.)](?: |$))|(?=[-+]))")


def to_markdown(document: Document) -> str:
    return "\n\n".join(part for block in document for part in _parts(block)) + "\n"


def escape(text: str) -> str:
    return INLINE_MARKUP.sub(r"\\\g<0>", one_line(text))


def _paragraph(text: str) -> str:
    return LIST_MARKER.sub(r"\1\\", escape(text))


def _parts(block: Block) -> Iterator[str]:
    match block:
        case Heading():
            yield f"{'#' * block.level} {escape(block.text)}"
        case Paragraph():
            yield _paragraph(block.text)
        case Callout():
            yield f"### {escape(block.subject)}"
            yield f"**{escape(block.headline)}**"
            yield "\n".join(f"- {_paragraph(sentence)}" for sentence in block.sentences)
        case Facts():
            yield "\n".join(f"- **{escape(key)}**: {escape(text)}" for key, text in block.pairs)
        case Table():
            yield from _tables(block)
        case Chart():
            yield f"![{escape(block.title)}](figures/{block.name}.png)"


def _tables(table: Table) -> Iterator[str]:
    """One table for each section, since a Markdown cell cannot span columns."""
    titles = (f"{c.title} ({c.unit})" if c.unit else c.title for c in table.columns)
    header = [
        _line(map(escape, titles)),
        _line("--:" if column.numeric else ":--" for column in table.columns),
    ]
    for section in table.sections:
        if section.title:
            yield f"**{escape(section.title)}**"
        body = [_line(_cell(text, row.highlighted) for text in row.cells) for row in section.rows]
        yield "\n".join(header + body)


def _cell(text: str, bold: bool) -> str:
    return f"**{escape(text)}**" if bold and text else escape(text)


def _line(cells: Iterable[str]) -> str:
    return f"| {' | '.join(cells)} |"
