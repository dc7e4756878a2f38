"""The order of the report's sections."""

from collections.abc import Iterator
from functools import partial

from edgebench.analysis.quantities import counted
from edgebench.analysis.recommendation import Recommendation, decide_all
from edgebench.analysis.rows import gather
from edgebench.api.row import Row
from edgebench.report.charts import tradeoff
from edgebench.report.content.accelerators import accelerators
from edgebench.report.content.across_models import across_models
from edgebench.report.content.choices import choices
from edgebench.report.content.costs import costs
from edgebench.report.content.imported import imported
from edgebench.report.content.layers import layers
from edgebench.report.content.measurements import comparison, details
from edgebench.report.content.mistakes import mistakes
from edgebench.report.content.problems import findings, gaps
from edgebench.report.content.provenance import provenance
from edgebench.report.content.recommendation import callouts
from edgebench.report.content.requirements import requirements
from edgebench.report.document import Block, Chart, Document, Heading, Paragraph
from edgebench.report.stems import file_stems
from edgebench.report.theme import Symbols

TRADEOFF = (
    "Up and to the left is better. A bubble's area is the artifact's size, and its bar the 95 % "
    "interval of its quality. The Pareto front joins the variants that no other beats on both "
    "axes, leaving out those with wrong outputs. The recommended one is bold."
)


def compose(rows: list[Row], imports: list[Row] | None = None) -> Document:
    if imports and not rows:
        return [Heading("What the logs say", level=1), *imported(imports)]
    recommendations = decide_all(rows)
    symbols = Symbols(rows)
    return [
        *verdicts(recommendations),
        *findings(rows),
        *gaps(rows),
        *comparison(recommendations, symbols),
        *requirements(recommendations, symbols),
        *choices(rows),
        *imported(imports or []),
        *_figures(recommendations, symbols),
        *details(recommendations, symbols),
        *accelerators(recommendations, symbols),
        *provenance(recommendations, symbols),
    ]


def verdicts(recommendations: list[Recommendation]) -> Document:
    measured = [
        recommendation.group for recommendation in recommendations if recommendation.group.measured
    ]
    speed_only = measured and all(group.has_random_weights for group in measured)
    return [
        Heading("Which build is fastest" if speed_only else "Which build to ship", level=1),
        Paragraph(
            _scope(
                [row for recommendation in recommendations for row in recommendation.group.rows]
            ),
            quiet=True,
        ),
        *callouts(recommendations),
        *across_models(recommendations),
    ]


def _figures(recommendations: list[Recommendation], symbols: Symbols) -> Iterator[Block]:
    recommendations = [
        recommendation for recommendation in recommendations if recommendation.group.measured
    ]
    if not recommendations:
        return
    stems = file_stems([recommendation.group for recommendation in recommendations])

    if any(recommendation.group.has_quality for recommendation in recommendations):
        yield from _tradeoffs(recommendations, stems, symbols)
    yield from mistakes(recommendations, stems, symbols)
    yield from costs(recommendations, stems, symbols)
    yield from layers(recommendations, stems, symbols)


def _tradeoffs(
    recommendations: list[Recommendation], stems: list[str], symbols: Symbols
) -> Iterator[Block]:
    yield Heading("Quality against latency")
    yield Paragraph(TRADEOFF, quiet=True)
    for recommendation, stem in zip(recommendations, stems, strict=True):
        group = recommendation.group
        if group.has_quality:
            title = f"Quality against latency: {group.title}"
            draw = partial(tradeoff.draw, recommendation, symbols)
            yield Chart(f"tradeoff-{stem}", title, tradeoff.height(group), draw)
        else:
            yield Paragraph(f"{group.title}: quality is unknown, so there is nothing to plot.")


def _scope(rows: list[Row]) -> str:
    if not rows:
        return "The study has no variants."
    models = counted(len({row["model"] for row in rows}), "model")
    devices = counted(len({row["device"] for row in rows}), "device")
    by_status = gather(rows, lambda row: row["status"])
    tally = ", ".join(f"{len(members)} {status}" for status, members in by_status.items())
    return f"{counted(len(rows), 'variant')} of {models} on {devices}: {tally}."
