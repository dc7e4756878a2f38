"""Where each model's quality goes: by class, by threshold and on a few images."""

from collections.abc import Iterator
from functools import partial

from edgebench.analysis.priorities import featured, worst
from edgebench.analysis.quantities import counted
from edgebench.analysis.recommendation import Recommendation
from edgebench.analysis.rows import Group, variant_name
from edgebench.api.row import Row
from edgebench.report.charts import changes, curves, matrix, pairs
from edgebench.report.charts.examples import Examples, examples_of
from edgebench.report.charts.panels import Panel
from edgebench.report.document import Block, Chart, Heading, Paragraph
from edgebench.report.featured import TOLERANCE, differs, has_curves, unlike_the_reference
from edgebench.report.theme import Symbols

MOST_PANELS, MOST_CURVES = 2, 5  # beside the reference's
CURVES = (
    "Precision is the mean over classes, and the area under its curve is the AP at that threshold. "
    "A gap that widens with the threshold means that boxes are found, but placed less exactly."
)
CHANGES = (
    "The reference's {score} in a class, and the variant's change to it. Small classes swing by "
    "chance, so those shown have the largest change times the square root of their size, and "
    f"those with fewer than {changes.FEW} {{counted}} are pale."
)
EXAMPLES = "The best boxes that score 0.25 or more. A name that would cover another is left out."
MATRIX = "Rows are labels and columns are answers. A cell's shade is its share of the row."
PAIRS = "How many samples of one class are taken for another: the commonest mistakes of each build."

Captioned = tuple[str, Chart]


def mistakes(
    recommendations: list[Recommendation], stems: list[str], symbols: Symbols
) -> Iterator[Block]:
    explained: set[str] = set()
    for recommendation, stem in zip(recommendations, stems, strict=True):
        if recommendation.group.has_random_weights:
            continue
        charts = list(_charts(recommendation, stem, symbols))
        if charts:
            yield Heading(f"Quality in detail: {recommendation.group.title}")
            yield Paragraph(_choice(recommendation))
        for caption, chart in charts:
            if caption not in explained:
                explained.add(caption)
                yield Paragraph(caption, quiet=True)
            yield chart


def _charts(recommendation: Recommendation, stem: str, symbols: Symbols) -> Iterator[Captioned]:
    group, row = recommendation.group, recommendation.group.measured[0]
    drawn = featured(recommendation, unlike_the_reference(group))[:MOST_CURVES]
    lines = [Panel(row), *(Panel(each, symbols.of(each)) for each in drawn)]
    panels = lines[: 1 + MOST_PANELS]

    if has_curves(row):
        title, draw = f"Precision, recall and AP: {group.title}", partial(curves.draw, lines)
        yield CURVES, Chart(f"curves-{stem}", title, curves.height(lines), draw)
    if row["detail"].get("confusion"):
        yield from _confusions(panels, stem, group.title)
    if changes.moved(panels):
        score, things = ("AP", "objects") if group.is_detector else ("accuracy", "samples")
        title = f"Change in {score} by class: {group.title}"
        draw = partial(changes.draw, panels, things.capitalize())
        chart = Chart(f"classes-{stem}", title, changes.height(panels), draw)
        yield CHANGES.format(score=score, counted=things), chart
    if examples_of(row):
        grid = Examples(panels)
        yield EXAMPLES, Chart(f"boxes-{stem}", f"Boxes: {group.title}", grid.height, grid.draw)


def _confusions(panels: list[Panel], stem: str, subject: str) -> Iterator[Captioned]:
    name = f"confusion-{stem}"
    if matrix.class_count(panels) <= matrix.MOST_CLASSES:
        grid = matrix.Matrices(panels)
        title = f"Confusion matrix ({'% of each row' if grid.in_percent else 'samples'}): {subject}"
        yield MATRIX, Chart(name, title, grid.height, grid.draw)
    elif pairs.confused(panels):
        title = f"Most confused pairs: {subject}"
        yield PAIRS, Chart(name, title, pairs.height(panels), partial(pairs.draw, panels))


def _choice(recommendation: Recommendation) -> str:
    """Which variants are drawn, and why the others are not."""
    rows = recommendation.group.measured
    unlike = unlike_the_reference(recommendation.group)
    likeness = _likeness(recommendation.group)
    if not unlike:
        return f"Only the reference is drawn: every variant has {likeness}."

    def introduce(row: Row) -> str:
        name = variant_name(row)
        if row is recommendation.winner:
            return f"{name} (recommended)"
        if len(unlike) > 1 and row is worst(unlike):
            return f"{name} (the worst of {len(unlike)} that differ from it)"
        return name

    drawn = featured(recommendation, unlike)[:MOST_PANELS]
    text = f"Beside the reference: {' and '.join(map(introduce, drawn))}."
    if has_curves(rows[0]) and len(unlike) > MOST_PANELS:
        others = "the others"
        if len(unlike) > MOST_CURVES:
            others = (
                f"{'some' if recommendation.group.is_emulated else 'the fastest'} of the others"
            )
        text += f" The curves also show {others}."
    if alike := [row for row in rows if not differs(row)]:
        text += f" The reference stands for {_name_alike(alike, recommendation)}, with {likeness}."
    return text


def _name_alike(rows: list[Row], recommendation: Recommendation) -> str:
    if recommendation.winner is None or recommendation.winner not in rows:
        return variant_name(rows[0]) if len(rows) == 1 else counted(len(rows), "variant")
    name = f"{variant_name(recommendation.winner)} (recommended)"
    return name if len(rows) == 1 else f"{name} and {counted(len(rows) - 1, 'other')}"


def _likeness(group: Group) -> str:
    if has_curves(group.measured[0]):
        return f"the same curves to within {100 * TOLERANCE:g} points"
    return "the same boxes on these images" if group.is_detector else "the same counts"
