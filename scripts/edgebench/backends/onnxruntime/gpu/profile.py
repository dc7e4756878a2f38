"""The GPU providers' kernels as layers. A TensorRT engine is one kernel."""

from collections import defaultdict
from dataclasses import replace
from pathlib import Path

from edgebench.analysis.layers.network import Network
from edgebench.api.profile import Layer, Profile
from edgebench.backends.onnxruntime import profile
from edgebench.backends.onnxruntime.device import kernel_times
from edgebench.backends.onnxruntime.device.providers import TENSORRT, read_providers
from edgebench.backends.onnxruntime.gpu.readback import COPIES
from edgebench.files import read_json
from edgebench.graph.storage import load_structure

PROFILER = f"{profile.PROFILER}, with blocking CUDA launches"
BLOCKING = "Each launch waited for its kernel, so small layers look slower than in a timed run."
ENGINES = "The provider times an engine as a whole; the tensorrt backend times its layers."


def read_profile(traces: Path, artifact: Path, network: Network) -> Profile:
    if TENSORRT not in read_providers(artifact):
        found = profile.read_profile(traces, artifact, network)
        return replace(found, profiler=PROFILER, notes=[BLOCKING])
    timed = read_json(traces / kernel_times.FILE)
    kernels = timed["kernels"]
    engines = [n for n, kernel in enumerate(kernels) if _is_engine(kernel)]
    # The graph is not optimized, so a kernel beside the engines is one node, under its own name.
    beside = {each["name"]: n for n, each in enumerate(kernels) if n not in engines}
    inside = _nodes_of_engines(artifact, engines, beside)
    layers = [
        _engine(kernel, [name for name in inside[n] if name in network.nodes])
        if n in engines
        else profile.layer_of(kernel, (kernel["name"],) if kernel["name"] in network.nodes else ())
        for n, kernel in enumerate(kernels)
    ]
    return Profile(PROFILER, layers, timed["run_ms"], [BLOCKING, ENGINES])


def _is_engine(kernel: profile.Kernel) -> bool:
    return bool(kernel["provider"] == TENSORRT and kernel["op_name"] not in COPIES)


def _engine(kernel: profile.Kernel, nodes: list[str]) -> Layer:
    """The types at its edges say nothing of the precision within."""
    name, time_ms = kernel["name"], kernel["time_ms"]
    return Layer(name, time_ms, tuple(nodes), op="TensorRT engine", placement="GPU")


def _nodes_of_engines(
    artifact: Path, engines: list[int], beside: dict[str, int]
) -> dict[int, list[str]]:
    """A node's engine ran after all that it needs and before all that need it, if only one did."""
    nodes = load_structure(artifact / "model.onnx").graph.node
    made: dict[str, int] = {}
    after = {}
    for node in nodes:
        after[node.name] = max((made.get(name, -1) for name in node.input if name), default=-1)
        made |= dict.fromkeys(node.output, beside.get(node.name, after[node.name]))
    never = max([*engines, *beside.values()], default=0) + 1
    needed: dict[str, int] = defaultdict(lambda: never)
    inside: dict[int, list[str]] = defaultdict(list)
    for node in reversed(nodes):
        before = min(needed[name] for name in node.output if name)
        for name in node.input:
            needed[name] = min(needed[name], beside.get(node.name, before))
        possible = [engine for engine in engines if after[node.name] < engine < before]
        if node.name not in beside and len(possible) == 1:
            inside[possible[0]].insert(0, node.name)
    return inside
