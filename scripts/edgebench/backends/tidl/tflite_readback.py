"""Which of a .tflite file's operators the delegate left to the CPU."""

from pathlib import Path

from edgebench.api.run import Placement
from edgebench.backends.litert.readback import macs_of
from edgebench.backends.tidl.device.session import SETTINGS
from edgebench.backends.tidl.split import Split
from edgebench.files import read_json


def macs_by_precision(traces: Path, artifact: Path) -> dict[str, int]:
    return _split(traces, artifact).macs_by_precision(artifact)


def placement(traces: Path, artifact: Path) -> Placement:
    return _split(traces, artifact).placement(traces, artifact)


def _split(traces: Path, artifact: Path) -> Split:
    operators = read_json(traces / "operators.json")
    offloaded = {index for each in read_json(artifact / SETTINGS)["subgraphs"] for index in each}
    left = {index: each for index, each in enumerate(operators) if index not in offloaded}
    on_cpu = {each["outputs"][0]["name"] or f"#{index}": each["op"] for index, each in left.items()}
    return Split(on_cpu, macs_of(list(left.values())), sum(macs_of(operators).values()))
