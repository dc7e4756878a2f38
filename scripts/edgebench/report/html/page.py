"""Puts the page together."""

import base64
import hashlib
import json
from collections.abc import Callable
from pathlib import Path

from edgebench.analysis.recommendation import decide_all
from edgebench.api.row import Row
from edgebench.report.content.imported import imported_table
from edgebench.report.content.measurements import HOW_TO_READ
from edgebench.report.content.outline import verdicts
from edgebench.report.content.problems import findings, gaps
from edgebench.report.document import Heading, Paragraph
from edgebench.report.html.blocks import Markup, element, to_html
from edgebench.report.html.plots import plot_data
from edgebench.report.html.table import address, variants_table
from edgebench.report.html.variant import Command, variant_page
from edgebench.report.theme import Symbols

ASSETS = Path(__file__).with_name("assets")
SCRIPTS = ("table.js", "plots.js", "pages.js")
POLICY = "default-src 'none'; style-src 'unsafe-inline'; img-src data: blob:"
OPEN_CALLOUTS = 6  # past these, the overview table speaks for them until they are asked for
TRADEOFF = (
    "Hover over a point for its numbers, and click it for its page. A ring marks each recommended "
    "variant, the grey line the Pareto front, and a dashed one a requirement."
)


def to_page(
    rows: list[Row], imports: list[Row], commands: Callable[[Row], list[Command]], plotly: str
) -> str:
    """`plotly` is the source of plotly.js."""
    recommendations = decide_all(rows)
    entries = [(each, row) for each in recommendations for row in each.group.rows]
    data = plot_data(recommendations, entries, Symbols(rows))
    overview = [
        *_verdicts(to_html(verdicts(recommendations)), fold=len(recommendations) > OPEN_CALLOUTS),
        *_tradeoffs([each["title"] for each in data["tradeoffs"]]),
        element("h2", "All variants", id="all"),
        *variants_table(entries),
        *to_html([Paragraph(HOW_TO_READ, quiet=True), *findings(rows), *gaps(rows)]),
        *to_html([Heading("Imported logs"), imported_table(imports)] if imports else []),
    ]
    pages = (
        element("template", variant_page(each, row, commands(row)), id=f"of-{address(number)}")
        for number, (each, row) in enumerate(entries)
    )
    scripts = [plotly, "\n".join(map(_asset, SCRIPTS))]
    body = [
        element("main", overview, id="overview"),
        element("main", id="variant", hidden=""),
        *pages,
        element("script", _embedded(data), type="application/json", id="data"),
        *(element("script", Markup(script)) for script in scripts),
    ]
    whole = element("html", _head(scripts), element("body", body), lang="en")
    return f"<!doctype html>\n{whole}\n"


def _verdicts(parts: list[Markup], fold: bool) -> list[Markup]:
    callouts = [part for part in parts if part.startswith("<article")]
    if not fold or not callouts:
        return parts
    first = parts.index(callouts[0])
    folded = element("details", element("summary", "The reasons for each answer"), callouts)
    return [*parts[:first], folded, *parts[first + len(callouts) :]]


def _tradeoffs(titles: list[str]) -> list[Markup]:
    if not titles:
        return []
    options = (element("option", title) for title in titles)
    return [
        element("h2", "The trade-off"),
        element("select", options, id="scene", aria_label="What to plot"),
        element("div", id="tradeoff"),
        element("p", TRADEOFF, class_="quiet"),
    ]


def _head(scripts: list[str]) -> Markup:
    """The browser is told to fetch nothing, and to run no script but these."""
    digests = (base64.b64encode(hashlib.sha256(each.encode()).digest()) for each in scripts)
    allowed = " ".join(f"'sha256-{digest.decode()}'" for digest in digests)
    policy = f"{POLICY}; script-src {allowed}"
    return element(
        "head",
        Markup('<meta charset="utf-8">'),
        Markup(f'<meta http-equiv="Content-Security-Policy" content="{policy}">'),
        Markup('<meta name="viewport" content="width=device-width, initial-scale=1">'),
        element("title", "edgebench: which build to ship"),
        element("style", Markup(_asset("page.css"))),
    )


def _embedded(data: object) -> Markup:
    return Markup(json.dumps(data, separators=(",", ":")).replace("<", "\\u003c"))


def _asset(name: str) -> str:
    return (ASSETS / name).read_text(encoding="utf-8")
