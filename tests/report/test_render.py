"""The whole report, from a summary file to its outputs."""

import json
import re
import shutil

import pytest

from edgebench.stages.requests import ReportRequest
from report.drawn import legible_pages
from report.made_up_boards import on_orin, unreached
from report.made_up_layers import all_profiled
from report.made_up_rows import failed, measured, random_weights, unlabelled
from report.made_up_tasks import as_classifier, as_detector, awkward_names


@pytest.fixture
def pages_of(tmp_path):
    def build(rows):
        summary, figures = tmp_path / "summary.json", tmp_path / "figures"
        summary.write_text(json.dumps({"rows": rows}))
        figures.mkdir()
        pdf, markdown = tmp_path / "summary.pdf", tmp_path / "summary.md"
        ReportRequest(
            summary=summary,
            pdf=pdf,
            markdown=markdown,
            figures=figures,
            terminal=tmp_path / "terminal.txt",
        ).run()
        return legible_pages(pdf)

    return build


def test_page_one_answers_and_markdown_links_every_figure(pages_of, tmp_path):
    fast = measured("tvm", "int8", speedup=2, codes=["noisy"])
    first_page = pages_of(on_orin([measured(), fast, failed("litert")]))[0]
    for expected in ("Ship tvm/int8", "noisy", "The compiler crashed"):
        assert expected in first_page

    linked = re.findall(r"\]\(figures/(.+)\.png\)", (tmp_path / "summary.md").read_text())
    kinds = ("tradeoff", "latency", "footprint", "resources", "timeline")
    assert linked == [f"{kind}-resnet18-local" for kind in kinds]
    written = {path.name for path in (tmp_path / "figures").iterdir()}
    assert written == {f"{name}.{kind}" for name in linked for kind in ("png", "svg")}


def test_names_stay_text_in_the_pdf_and_the_figures(pages_of, tmp_path):
    name = "#x $x^$ | <b> *é*"
    assert f"Ship {name}/fp32" in pages_of([measured(name)])[0]
    svg = (tmp_path / "figures/latency-resnet18-local.svg").read_text()
    assert "$x^$ | &lt;b&gt; *é*/fp32" in svg


@pytest.mark.filterwarnings("error:Glyph")  # matplotlib's, for one that no font has
def test_cjk_names_have_glyphs_in_the_pdf_and_the_figures(pages_of, tmp_path):
    place, classes = {"model": "模型", "device": "보드"}, ["猫", "いぬ", "고양이 fish"]
    rows = [measured(**place), measured("后端", "int8", delta=-0.05, **place)]
    text = "".join(pages_of(as_classifier(all_profiled(on_orin(rows), "层{}"), 3, classes)))
    for expected in ("模型 on 보드", "后端/int8", "层14", *classes):
        assert expected in text
    for font in (b"DejaVuSans", b"NotoSansCJK"):
        assert font in (tmp_path / "summary.pdf").read_bytes()


@pytest.mark.filterwarnings("ignore:Glyph")
def test_characters_that_cannot_be_shown_cost_no_report(pages_of):
    (row,) = as_classifier([measured(model="ไทย")], 3, ["a\udcffb", "c\x00d", "e\uffff"])
    assert "a\ufffdb c d" in "".join(pages_of([row]))


def test_the_same_rows_give_the_same_file(pages_of, tmp_path):
    pages_of([measured()])
    first = (tmp_path / "summary.pdf").read_bytes()
    shutil.rmtree(tmp_path / "figures")
    pages_of([measured()])
    assert (tmp_path / "summary.pdf").read_bytes() == first


def test_a_study_of_both_tasks_gets_the_figures_of_each(pages_of, tmp_path):
    def variants(model):
        return [measured(model=model), measured("tvm", "int8", delta=-0.05, model=model)]

    detector = as_detector(variants("d"), 5, tmp_path, awkward_names(5))
    (tmp_path / "3.jpg").unlink()
    text = "".join(pages_of(detector + as_classifier(variants("c"), 5, awkward_names(5))))
    for expected in ("$photo$ <b>0.jpg", "a|b <b>1", "No picture"):
        assert expected in text
    markdown = (tmp_path / "summary.md").read_text()
    for name in ("curves-d", "classes-d", "boxes-d", "confusion-c", "classes-c"):
        assert f"(figures/{name}-local.png)" in markdown
        assert "$x^$ 0" in (tmp_path / f"figures/{name}-local.svg").read_text() or "curves" in name


def test_random_weights_are_good_for_speed_only(pages_of, tmp_path):
    row = random_weights(verdict="shown", outputs_match=True)
    row["detail"]["figures"] = {"variant": [[0, 1, 5]], "reference": [[0, 1, 5]]}
    first_page, *others = pages_of([row])
    assert "good for speed only" in first_page
    assert "ship" not in (first_page + (tmp_path / "terminal.txt").read_text()).lower()
    assert "Confusion" not in "".join(others)


BARE = unlabelled(size_bytes=None, peak_memory_mb=None, preprocess=None, latency_samples_ms=[])


@pytest.mark.parametrize(
    ("rows", "expected"),
    [
        ([], "The study has no variants"),
        ([failed()], "No variant could be measured"),
        (unreached(), "The board could not be measured"),
        ([BARE], "its quality is unknown"),
        ([measured(sqnr_db=float("inf"), size_bytes=None, latency_samples_ms=[30.0])], "Ship"),
    ],
    ids=["no rows", "all failed", "never reached", "little known", "one run"],
)
def test_degenerate_studies_still_get_a_report(pages_of, tmp_path, rows, expected):
    assert expected in pages_of(rows)[0]
    assert expected in (tmp_path / "summary.md").read_text()
