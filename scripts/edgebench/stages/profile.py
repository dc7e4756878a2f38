"""The `profile` stage: a pass of its own under the runtime's profiler."""

import importlib
import tempfile
from pathlib import Path
from typing import Any

from edgebench.analysis.layers.layers_csv import tabulate, write_table
from edgebench.analysis.layers.network import Network
from edgebench.analysis.layers.peaks import with_own
from edgebench.devices.deployment import Deployment, Inputs
from edgebench.devices.transports.connect import reach
from edgebench.devices.transports.ssh.access import Access
from edgebench.errors import Unsupported
from edgebench.files import read_json, write_json


def profile_variant(
    artifact: Path,
    simplified: Path,
    inputs: Path,
    table: Path,
    profile: Path,
    device: dict[str, Any],
    reader: str,
    peaks: Path | None = None,
    missing: str | None = None,
    command: list[str] | None = None,
    access: Access | None = None,
) -> None:
    """`missing` says why there are no `peaks`; `command` is the device's `profile_command`."""
    with tempfile.TemporaryDirectory(dir=profile) as evidence:
        with reach(access, device["facts"]) as transport:
            # Under a command, the worker starts in another folder.
            test_set = Inputs(transport, inputs.absolute() / "test")
            deployment = Deployment.of_artifact(transport, artifact.absolute(), test_set, device)
            settings = deployment.profile(Path(evidence), device.get("tuning"), command, profile)
        network = Network(simplified)
        found = importlib.import_module(reader).read_profile(Path(evidence), artifact, network)
    if not found.layers:
        raise Unsupported(f"{found.profiler} lists no layers")
    roofs = with_own(read_json(peaks), found.cpu_gops) if peaks and not missing else []
    layers = tabulate(found, network, roofs)
    if missing:
        layers["notes"].append(f"There is no roofline: {missing}")
    if command:
        layers["notes"].append(f"These times were taken under {command[0]}, which may slow them.")
    write_table(layers["rows"], table)
    layers |= {"settings": settings, "command": command}
    write_json(profile / "layers.json", layers)
