"""How each kind of block looks on the page."""

from collections.abc import Iterator
from functools import partial

from edgebench.report.charts.files import TITLE_HEIGHT, draw_titled
from edgebench.report.document import Block, Callout, Chart, Facts, Heading, Paragraph, Table
from edgebench.report.font import Font
from edgebench.report.pdf.strip import (
    Strip,
    kept_together,
    kept_with_next,
    lines,
    rule,
    shaded,
    space,
)
from edgebench.report.pdf.table import Cell, cell_lines, table_strips
from edgebench.report.theme import MUTED, RULE, TEXT_WIDTH, TONES

HEADINGS = {1: Font(21, bold=True), 2: Font(12, bold=True), 3: Font(8.5, bold=True)}
BODY, QUIET = Font(8.3), Font(7.8, MUTED)
FACT, FACT_LABEL = Font(7.8), Font(7.8, MUTED)
FACT_LABEL_WIDTH = 165
CALLOUT_INDENT = 14


def to_strips(block: Block) -> list[Strip]:
    match block:
        case Heading():
            return kept_with_next(list(_heading(block)))
        case Paragraph():
            text = lines(block.text, QUIET if block.quiet else BODY)
            return kept_together([*text, space(8)])
        case Callout():
            return _callout(block)
        case Facts():
            return [*_facts(block), space(3)]
        case Table():
            return [*table_strips(block), space(10)]
        case Chart():
            return [Strip(TITLE_HEIGHT + block.height, partial(draw_titled, block)), space(10)]


def _heading(heading: Heading) -> Iterator[Strip]:
    yield Strip(12 if heading.level == 2 else 4, starts_page=heading.new_page)
    yield from lines(heading.text, HEADINGS[heading.level])
    if heading.level == 2:
        yield from (space(2), rule(RULE), space(4))
    yield space(2)


def _callout(callout: Callout) -> list[Strip]:
    accent, background = TONES[callout.tone]
    text = [
        space(7),
        *lines(callout.subject, Font(8.5, accent, bold=True), CALLOUT_INDENT),
        *lines(callout.headline, Font(13, bold=True), CALLOUT_INDENT),
    ]
    for sentence in callout.sentences:
        text += [space(2), *lines(sentence, BODY, CALLOUT_INDENT)]
    card = shaded(shaded([*text, space(8)], accent, width=3), background)
    return [*kept_together(card), space(8)]


def _facts(facts: Facts) -> Iterator[Strip]:
    left = FACT_LABEL_WIDTH + 10
    for label, text in facts.pairs:
        cells = [
            Cell(label, FACT_LABEL, 0, FACT_LABEL_WIDTH),
            Cell(text, FACT, left, TEXT_WIDTH - left),
        ]
        yield from kept_together([*cell_lines(cells), space(2)])
