"""The `report` stage: the PDF, the figures, the Markdown and the terminal's table."""

from edgebench.analysis.rows import read_rows
from edgebench.report.content.outline import compose
from edgebench.report.figures import save_charts
from edgebench.report.markdown import to_markdown
from edgebench.report.terminal import to_terminal
from edgebench.report.typesetting import save_pdf
from edgebench.stages.requests import ReportRequest


def run(request: ReportRequest) -> None:
    rows, imports = read_rows(request.summary), read_rows(request.summary, "imports")
    document = compose(rows, imports)
    save_charts(document, request.figures)
    save_pdf(document, request.pdf, "edgebench summary", request.figures)
    request.markdown.write_text(to_markdown(document), encoding="utf-8")
    request.terminal.write_text(to_terminal(rows, imports), encoding="utf-8")
