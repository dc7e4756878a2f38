"""No text overlaps other text or leaves its page."""

import pytest

from edgebench.report.content.outline import compose
from edgebench.report.document import (
    Chart,
    Column,
    Heading,
    Paragraph,
    Table,
    TableRow,
    TableSection,
)
from report.drawn import figure_of, legible_texts, pages_of, texts_of
from report.made_up_boards import lab, on_orin
from report.made_up_layers import all_profiled
from report.made_up_rows import PRECISIONS, awkward_study, study
from report.made_up_tasks import as_classifier, as_detector, awkward_names
from support.tiers import slow_for

STUDIES = {
    "six devices": lab(),
    "60 variants": study(
        backends=[f"backend-{number}" for number in range(12)],
        precisions=[*PRECISIONS, "int8-c500", "int4"],
    ),
    "awkward names": all_profiled(on_orin(awkward_study())),
}


@pytest.mark.parametrize("name", slow_for(STUDIES, "six devices", "60 variants"))
def test_text_neither_overlaps_nor_leaves_the_page(name):
    for page in pages_of(compose(STUDIES[name])):
        assert not page.startswith("edgebench"), "the page holds only its footer"


def test_every_scale_has_a_unit_and_every_label_its_room():
    charts = [block for block in compose(STUDIES["awkward names"]) if isinstance(block, Chart)]
    assert len(charts) == 7
    for figure in map(figure_of, charts):
        legible_texts(figure)
        for axes in figure.axes:
            assert "(" in axes.get_xlabel() or not axes.get_xticks().size


@pytest.mark.parametrize(
    ("task", "classes", "samples"),
    [
        ("map", 2, 0),
        ("map", 1000, 0),
        ("top1", 2, 1000),
        ("top1", 20, 50_000),
        ("top1", 1000, 50_000),
    ],
)
def test_charts_of_mistakes_fit_long_names(task, classes, samples, tmp_path):
    rows = study(backends=[f"a-long-backend-name-{n}" * 2 for n in range(7)], precisions=["int8"])
    if task == "map":
        as_detector(rows, classes, tmp_path, awkward_names(classes))
    else:
        as_classifier(rows, classes, awkward_names(classes), samples)
    kinds = ("curves", "classes", "boxes", "confusion")
    charts = [b for b in compose(rows) if isinstance(b, Chart) and b.name.startswith(kinds)]
    assert len(charts) == {"map": 3, "top1": 2}[task]
    texts = [text for chart in charts for text in texts_of(chart)]
    assert any(text.startswith("$x^$ ") for text in texts)


def test_a_chart_takes_its_heading_and_captions_to_the_next_page():
    half_page = Chart("a", "Chart", 400, lambda figure: None)
    document = [half_page, Heading("Heading"), Paragraph("One"), Paragraph("Two"), half_page]
    _, second = pages_of(document)
    assert second.startswith("Heading One Two Chart")


def test_a_long_table_repeats_its_header_and_its_sections_title():
    rows = [TableRow([f"row {number}", "1"]) for number in range(80)]
    table = Table([Column("Name"), Column("Time", "ms", True)], [TableSection("Section", rows)])
    first, second = pages_of([table])
    assert first.startswith("Name Time ms Section row 0 1")
    assert second.startswith("Name Time ms Section row")


def test_a_heading_that_wants_a_page_shares_one_that_is_nearly_empty():
    def after(*heights):
        charts = [Chart(f"c{n}", "Chart", h, lambda figure: None) for n, h in enumerate(heights)]
        return len(pages_of([*charts, Heading("Next", new_page=True), Paragraph("Text")]))

    assert (after(100), after(700, 100), after(700, 500)) == (2, 2, 3)
