"""The sections made of charts: which charts there are, their names and their captions."""

from collections.abc import Iterator
from functools import partial

from edgebench.analysis.recommendation import Answer
from edgebench.report.charts import tradeoff
from edgebench.report.content.costs import costs
from edgebench.report.content.layers import layers
from edgebench.report.content.mistakes import mistakes
from edgebench.report.document import Block, Chart, Heading, Paragraph
from edgebench.report.stems import file_stems
from edgebench.report.theme import Symbols

TRADEOFF = (
    "Up and to the left is better. A bubble's area is the artifact's size, and its bar the 95 % "
    "interval of its quality. The Pareto front joins the variants that no other beats on both "
    "axes, leaving out those with wrong outputs. The recommended one is bold."
)


def figures(answers: list[Answer], symbols: Symbols) -> Iterator[Block]:
    answers = [answer for answer in answers if answer.group.measured]
    if not answers:
        return
    stems = file_stems([answer.group for answer in answers])

    if any(answer.group.has_quality for answer in answers):
        yield from _tradeoffs(answers, stems, symbols)
    yield from mistakes(answers, stems, symbols)
    yield from costs(answers, stems, symbols)
    yield from layers(answers, stems, symbols)


def _tradeoffs(answers: list[Answer], stems: list[str], symbols: Symbols) -> Iterator[Block]:
    yield Heading("Quality against latency")
    yield Paragraph(TRADEOFF, quiet=True)
    for answer, stem in zip(answers, stems, strict=True):
        group = answer.group
        if group.has_quality:
            title = f"Quality against latency: {group.title}"
            draw = partial(tradeoff.draw, answer, symbols)
            yield Chart(f"tradeoff-{stem}", title, tradeoff.height(group), draw)
        else:
            yield Paragraph(f"{group.title}: quality is unknown, so there is nothing to plot.")
