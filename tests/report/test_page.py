"""summary.html in a real Chromium, with 500 variants whose names look like markup."""

import json
import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

from edgebench.analysis.requirements import with_requirements
from edgebench.engine import environments
from edgebench.stages.requests import PageRequest
from edgebench.study.jobs.report import PLOTLY
from report.made_up_boards import on_pi
from report.made_up_layers import all_profiled, imported
from report.made_up_rows import failed, study, unlabelled
from report.made_up_tasks import as_classifier

MARKUP = '</script></template><img src=x onerror=alert(1)><b>"a" &lt; $x$ %{y}'
MODELS = [MARKUP, *(f"net-{number}" for number in range(24))]


def large_study():
    rows = study(
        MODELS,
        backends=["onnxruntime", "<i>tvm</i>", "c", "d", "e"],
        precisions=["fp32", "fp16", "int8", "int4"],
    )
    rows = all_profiled(on_pi(as_classifier(rows, 3, names=[MARKUP, "cat", "dog"])))
    return [with_requirements(row, {"max_size_mb": 30, "max_latency_ms": 20}) for row in rows]


def written(folder, rows, imports=()):
    (folder / "summary.json").write_text(json.dumps({"rows": rows, "imports": list(imports)}))
    environments.ensure(PLOTLY)
    PageRequest(summary=folder / "summary.json", page=folder / "summary.html", plotly=PLOTLY).run()
    return (folder / "summary.html").as_uri()


@pytest.fixture(scope="module")
def browser():
    if not (chromium := shutil.which("chromium") or shutil.which("chromium-browser")):
        pytest.skip("chromium is not on PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)


@pytest.fixture(scope="module")
def address(tmp_path_factory):
    return written(tmp_path_factory.mktemp("page"), large_study())


@pytest.fixture
def page(browser):
    """It is offline, and must ask for nothing, complain of nothing and open no dialog."""
    page, trouble = browser.new_page(offline=True), []
    page.on(
        "request", lambda r: r.url.endswith("summary.html") or "#" in r.url or trouble.append(r.url)
    )
    page.on("console", lambda message: message.type == "error" and trouble.append(message.text))
    page.on("pageerror", lambda error: trouble.append(error))
    page.on("dialog", lambda dialog: trouble.append(dialog.message))
    yield page
    assert page.locator("img, main b, main i").count() == 0
    page.close()
    assert trouble == []


def column(page, title):
    position = [t.partition("\n")[0] for t in page.locator("#variants th").all_inner_texts()].index(
        title
    )
    cells = f"#variants tbody tr:not([hidden]) td:nth-child({position + 1})"
    return page.locator(cells).all_text_contents()


def test_the_verdict_is_first_and_the_table_sorts_and_filters(page, address):
    page.goto(address)
    expect(page.locator("main > :first-child").first).to_have_text("Which build to ship")
    expect(page.locator("td").first).to_have_text(MARKUP)
    expect(page.locator("output")).to_have_text("500 of 500")

    for backwards in (False, True):
        page.locator("#variants th", has_text="Latency").click()
        cells = column(page, "Latency")
        numbers = [float(cell) for cell in cells if cell]
        assert numbers == sorted(numbers, reverse=backwards) and min(numbers) < 10 < max(numbers)
        assert cells[-1] == ""

    page.select_option("select[name=model]", MARKUP)
    assert column(page, "Model") == [MARKUP] * 20
    page.fill("input", "INT8 <i>")
    assert (column(page, "Backend"), column(page, "Precision")) == (["<i>tvm</i>"], ["int8"])
    expect(page.locator("output")).to_have_text("1 of 500")


def test_a_point_tells_its_numbers_and_leads_to_its_page(page, address):
    page.goto(address)
    assert page.locator("#tradeoff .point").count() > 450
    page.select_option("#scene", index=1)
    expect(page.locator("#tradeoff .legendtext", has_text="<i>tvm</i>/fp32")).to_be_visible()
    point = page.locator("#tradeoff .scatterlayer .trace").last.locator(".point")
    point.hover(force=True)
    expect(page.locator(".hovertext")).to_contain_text(f"{MARKUP} as e/int4")
    point.click(force=True)
    expect(page.locator("#variant h1")).to_contain_text(f"{MARKUP} as e/int4")
    page.go_back()
    expect(page.locator("#variants")).to_be_visible()


def test_a_variants_page_has_its_findings_plots_classes_and_command(page, address):
    page.goto(f"{address}#variant-2")
    shown = page.locator("#variant")
    expect(
        shown.locator("dt", has_text="few_samples").or_(shown.get_by_text("quality_drop")).first
    ).to_be_visible()
    assert shown.locator("#timeline .point").count() > 5
    expect(shown.locator("#layers .ytick").first).to_contain_text("$x^$ <b>")
    expect(shown.locator("td", has_text=MARKUP)).to_have_count(1)
    expect(shown.locator("pre").first).to_contain_text(f"snakemake 'results/{MARKUP}/onnxruntime")


@pytest.mark.parametrize(
    ("rows", "imports", "said"),
    [
        ([failed()], [], "No variant could be measured"),
        ([unlabelled()], [], "its quality is unknown"),
        ([], [imported("old log")], "old log"),
    ],
)
def test_a_study_with_little_to_show_has_a_page_too(page, tmp_path, rows, imports, said):
    page.goto(written(tmp_path, rows, imports))
    expect(page.locator("#overview")).to_contain_text(said)
    for link in page.locator("#variants a").all():
        link.click()
        expect(page.locator("#variant")).to_contain_text("The commands that built it")
