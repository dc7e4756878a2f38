"""No text overlaps other text or leaves its page."""

import pytest

from edgebench.report.content.outline import compose
from edgebench.report.pdf.pages import draw_pages
from edgebench.report.theme import house_style
from report.made_up_rows import PRECISIONS, awkward_study, study

MARGIN = 20
STUDIES = {
    "9 variants": study(),
    "60 variants": study(
        backends=[f"backend-{number}" for number in range(12)],
        precisions=[*PRECISIONS, "int8-c500", "int4"],
    ),
    "awkward names": awkward_study(),
}


@pytest.mark.parametrize("name", STUDIES)
def test_text_neither_overlaps_nor_leaves_the_page(name, legible_texts):
    with house_style():
        for page in draw_pages(compose(STUDIES[name])):
            assert len(legible_texts(page, MARGIN)) > 2, "the page holds only its footer"
            for axes in page.axes:
                assert "(" in axes.get_xlabel(), "the axis has no unit"
