"""The `run` stage: the test set goes through the artifact, and what really ran is read back."""

import tempfile
from pathlib import Path
from typing import Any

from edgebench.agent.pipeline.outputs import as_real_numbers
from edgebench.api.backend import Inspector
from edgebench.api.plugins import Ref
from edgebench.devices.connection import connect
from edgebench.devices.deployment import Deployment, Inputs
from edgebench.errors import Failed
from edgebench.files import read_json, write_json
from edgebench.graph.comparison import Comparison, read_outputs
from edgebench.stages.requests import RunRequest
from edgebench.tasks.predictions import comparison_for, open_answers
from edgebench.tasks.prepared import Prepared


def run(request: RunRequest) -> None:
    artifact, inputs, answers = request.artifact, request.inputs, request.answers
    with tempfile.TemporaryDirectory(dir=answers) as traces:
        with connect(request.transport, request.device["facts"]) as connection:
            test_set = Inputs(connection, inputs / "test")
            deployment = Deployment.of_artifact(connection, artifact, test_set, request.device)
            described, prepared = read_json(request.interface), Prepared(inputs)
            comparison = _answer(deployment, described, prepared, request.reference, answers)
            deployment.fetch_trace(Path(traces))
        inspector = Ref[Inspector](request.inspector).load()
        macs = inspector.macs_by_precision(Path(traces), request.artifact)
        placed = inspector.placement(Path(traces), request.artifact)
    write_json(
        answers / "run.json",
        {
            "sqnr_db": comparison.sqnr_db(),
            "worst_output": comparison.worst_output(),
            "compared_samples": min(prepared.count, comparison.batches * described["batch"]),
            "faults": comparison.faults(),
            "macs_by_precision": macs,
            "placement": placed,
            "runtime": deployment.versions,
        },
    )


def _answer(
    deployment: Deployment,
    described: dict[str, Any],
    prepared: Prepared,
    reference: Path,
    answers: Path,
) -> Comparison:
    """Outputs are reduced batch by batch as they arrive, and not kept."""
    comparison = comparison_for(described, prepared)
    selection = read_json(reference / "reference.json")["selection"]
    reduced = open_answers(described, prepared, selection, answers)
    expected = read_outputs(reference, described["outputs"])
    for batch in deployment.outputs():
        actual = as_real_numbers(batch, described["outputs"])
        comparison.add(actual, next(expected, None))
        try:
            reduced.add(actual)
        except (KeyError, IndexError, ValueError) as error:
            if comparison.misshapen:
                raise Failed(f"its {' and '.join(comparison.faults())}") from error
            raise
    return comparison
