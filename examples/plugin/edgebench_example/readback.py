"""The inspector and the profile reader, which read what the device wrote."""

from collections import Counter
from pathlib import Path

from edgebench.analysis.layers.network import Network
from edgebench.api.precision import kernel_precision
from edgebench.api.profile import Layer, Profile
from edgebench.files import read_json


def macs_by_precision(traces: Path, artifact: Path) -> dict[str, int]:
    macs: Counter[str] = Counter()
    for step in read_json(traces / "steps.json")["steps"]:
        macs[kernel_precision(step["dtype"]) or step["dtype"]] += step["macs"]
    return dict(+macs)


def placement(traces: Path, artifact: Path) -> None:
    return None  # there is no accelerator to fall back from


def read_profile(traces: Path, artifact: Path, network: Network) -> Profile:
    timed, layers = read_json(traces / "steps.json"), []
    for step in timed["steps"]:
        nodes = (step["name"],) if step["name"] in network.nodes else ()  # FP16 adds casts
        precision = kernel_precision(step["dtype"])
        layers.append(
            Layer(step["name"], step["ms"], nodes, step["op"], precision, "CPU", not nodes)
        )
    return Profile("a clock around each step", layers, timed["run_ms"])
