"""The `compare` stage."""

from pathlib import Path

from edgebench.analysis.regression.pairs import compare_runs
from edgebench.analysis.regression.summaries import read_summary
from edgebench.files import write_json
from edgebench.report.markdown import to_markdown
from edgebench.report.regression import compose, losses
from edgebench.stages.requests import CompareRequest


def run(request: CompareRequest) -> None:
    min_change = request.min_change
    comparison = compare_runs(
        read_summary(Path(request.earlier)),
        read_summary(request.table),
        min_change,
        request.max_drops,
    )
    request.markdown.write_text(
        to_markdown(list(compose(comparison, min_change))), encoding="utf-8"
    )
    worse = [f"{pair.name}: {loss}" for pair in comparison.pairs for loss in losses(pair)]
    write_json(
        request.outcome,
        {"failure": comparison.failure, "losses": worse, "reservation": comparison.reservation},
    )
