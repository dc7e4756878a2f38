"""The `time` stage."""

from pathlib import Path
from typing import Any

from edgebench.devices.deployment import Deployment
from edgebench.devices.transport import TRANSPORTS
from edgebench.files import write_json


def time_variant(
    artifact: Path,
    inputs: Path,
    timing: Path,
    device: dict[str, Any],
    rounds: int,
    seconds: float,
    baseline: Path | None = None,
    missing: str | None = None,
) -> None:
    """`baseline` is absent for the baseline itself; `missing` says why it could not be built."""

    def deploy(folder: Path) -> Deployment:
        return Deployment.of_artifact(transport, folder, inputs / "test", device["threads"])

    transport = TRANSPORTS[device["transport"]]()
    other = deploy(baseline) if baseline and not missing else None
    measured = deploy(artifact).time(other, rounds, seconds)
    measured["unpaired"] = missing or measured["unpaired"]
    write_json(timing, {"device": device["facts"], "threads": device["threads"], **measured})
