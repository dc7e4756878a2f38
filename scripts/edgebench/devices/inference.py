"""The `run` stage: the test set goes through the artifact, and what really ran is read back."""

import importlib
import tempfile
from pathlib import Path
from typing import Any

from edgebench.devices.deployment import Deployment
from edgebench.devices.transport import TRANSPORTS
from edgebench.evaluate.classification import Answers
from edgebench.evaluate.comparison import Comparison
from edgebench.evaluate.stored_outputs import read_outputs
from edgebench.files import read_json, write_json
from edgebench.runner.feeds import Feeds


def run_variant(
    artifact: Path,
    interface: Path,
    inputs: Path,
    reference: Path,
    answers: Path,
    device: dict[str, Any],
    readback: str,
) -> None:
    """Outputs are reduced batch by batch as they arrive, and not kept."""
    transport = TRANSPORTS[device["transport"]]()
    deployment = Deployment(transport, artifact, inputs / "test", device["threads"])
    described = read_json(interface)
    comparison, best = Comparison(), Answers(described)
    pairs = zip(deployment.outputs(), read_outputs(reference, described["outputs"]), strict=True)
    for actual, expected in pairs:
        comparison.add(actual, expected)
        best.add(actual)
    best.save(answers, Feeds(inputs / "test").count)
    with tempfile.TemporaryDirectory(dir=answers) as evidence:
        versions = deployment.fetch_evidence(Path(evidence))
        macs = importlib.import_module(readback).macs_by_precision(Path(evidence), artifact)
    write_json(
        answers / "run.json",
        {
            "sqnr_db": comparison.sqnr_db(),
            "faults": comparison.faults(),
            "macs_by_precision": macs,
            "runtime": versions,
        },
    )
