"""The `plot` stage: one sweep's PDF."""

from edgebench.files import read_json
from edgebench.report.content.sweep import compose
from edgebench.report.typesetting import save_pdf
from edgebench.stages.requests import PlotRequest


def run(request: PlotRequest) -> None:
    sweep = read_json(request.summary)
    save_pdf(compose(sweep), request.pdf, f"edgebench sweep {sweep['name']}")
