"""The `report` stage: the PDF, the figures, the Markdown and the terminal's table."""

from edgebench.analysis.rows import read_rows
from edgebench.report.charts.files import save_charts
from edgebench.report.content.outline import compose
from edgebench.report.markdown import to_markdown
from edgebench.report.pdf.pages import save_pdf
from edgebench.report.terminal import to_terminal
from edgebench.report.theme import house_style
from edgebench.stages.requests import ReportRequest


def run(request: ReportRequest) -> None:
    rows, imports = read_rows(request.summary), read_rows(request.summary, "imports")
    document = compose(rows, imports)
    with house_style():
        save_pdf(document, request.pdf)
        save_charts(document, request.figures)
    request.markdown.write_text(to_markdown(document), encoding="utf-8")
    request.terminal.write_text(to_terminal(rows, imports), encoding="utf-8")
