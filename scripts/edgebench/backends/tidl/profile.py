"""TIDL's subgraphs, their copies, and the nodes that stayed on the CPU, as layers."""

from dataclasses import replace
from pathlib import Path
from typing import Any

from edgebench.analysis.layers.network import Network
from edgebench.analysis.layers.tracing import Clue, trace
from edgebench.api.profile import Layer, Profile
from edgebench.backends.litert.readback import macs_of
from edgebench.backends.onnxruntime.device.kernel_times import mean_kernels, split_runs
from edgebench.backends.tidl import formats
from edgebench.backends.tidl.device.session import CONSOLE, SETTINGS, SUBGRAPH_TIMES
from edgebench.backends.tidl.formats import Cycles, Listed, listed_layers, read_text
from edgebench.backends.tidl.package import METADATA, NETWORK, RECORDS, SUBFOLDER
from edgebench.backends.tidl.readback import MAY_MULTIPLY, left_by_delegate
from edgebench.files import read_json
from edgebench.graph.interface import INTEGER_KERNELS

PROFILER = "TIDL's time stamps"
WHOLE = "Each subgraph is one row; `extra_options: {debug_level: 1}` gives its layers their own."
BY_CYCLES = "A subgraph's time is shared among its layers by their cycles in one more run."
UNTRACED = "The subgraphs could not be traced to the model's nodes, so they have no MACs."
UNTIMED = "TI's TFLite runtime does not time the operators on the CPU, so they are unattributed."

Nodes = dict[str, tuple[str, ...]]  # of each subgraph, by its name

PRODUCTS = ("Convolution", "Deconv2D", "InnerProduct")
MOVERS = ("DataConvert", "OdOutputReformat")


def read_profile(traces: Path, artifact: Path, network: Network) -> Profile:
    timed, settings = read_json(traces / SUBGRAPH_TIMES), read_json(artifact / SETTINGS)
    names = [each["name"] for each in timed["subgraphs"]]
    if (traces / "operators.json").exists():
        on_cpu: list[Layer] = []
        nodes, notes = _of_delegate(names, traces, artifact, network)
    else:
        on_cpu = _cpu_layers(read_json(traces / "profile.json"), timed["runs"], network)
        nodes, notes = _of_provider(names, on_cpu, artifact, network), []
    printed = read_text(traces / CONSOLE) if (traces / CONSOLE).exists() else ""
    tables = formats.parse_cycles(printed)
    has_cycles, layers = len(tables) == len(names), []
    for position, (name, times) in enumerate(zip(names, timed["subgraphs"], strict=True)):
        held = nodes.get(name, ())
        work = [Layer(name, times["proc_ms"], held, "Subgraph", settings["precision"], "C7x")]
        if has_cycles:
            listed = listed_layers(artifact / RECORDS / f"{name}{NETWORK}_netLog.txt")
            work = split(work[0], tables[position], listed, network)
        layers += [_copy(name, "in", times), *work, _copy(name, "out", times)]
    notes.append(BY_CYCLES if has_cycles else WHOLE)
    if not all(map(nodes.get, names)):
        notes.append(UNTRACED)
    return Profile(PROFILER, layers + on_cpu, timed["run_ms"], notes)


def _copy(name: str, way: str, times: dict[str, Any]) -> Layer:
    ms = times[f"copy_{way}_ms"]
    return Layer(f"{name} copy {way}", ms, op="Copy", placement="CPU", only_moves_data=True)


def _cpu_layers(events: list[dict[str, Any]], runs: int, network: Network) -> list[Layer]:
    """ONNX Runtime's profile has the warm-up too."""
    return [
        Layer(
            kernel["name"],
            kernel["time_ms"],
            (kernel["name"],) if kernel["name"] in network.nodes else (),
            kernel["op_name"],
            _precision(kernel),
            "CPU",
        )
        for kernel in mean_kernels(split_runs(events)[-runs:])
        if kernel["provider"] == "CPUExecutionProvider"
    ]


def _precision(kernel: dict[str, Any]) -> str | None:
    if kernel["op_name"] in INTEGER_KERNELS:
        return "int8"
    return "fp32" if any("float" in each for each in kernel.get("input_type_shape", [])) else None


def _of_provider(names: list[str], on_cpu: list[Layer], artifact: Path, network: Network) -> Nodes:
    """What the CPU did not run, back from each subgraph's outputs."""
    if any(MAY_MULTIPLY.search(layer.op or "") and not layer.nodes for layer in on_cpu):
        return {}  # a subgraph would be given that product's MACs
    free = network.nodes.keys() - {layer.name for layer in on_cpu}
    if len(names) == 1:
        return {names[0]: tuple(name for name in network.nodes if name in free)}
    described = formats.parse_metadata(read_text(artifact / SUBFOLDER / METADATA)).subgraphs
    outputs = {
        each.get("subGraphName", f"subgraph_{number}"): each.get("outDataNames", "").split(",")
        for number, each in enumerate(described)
    }
    if not all(name in outputs and network.makers.keys() >= {*outputs[name]} for name in names):
        return {}
    nodes = {}
    for name in names:  # in the order in which they ran, so each has its own before a later asks
        held, pending = set(), list(outputs[name])
        while pending:
            if (maker := network.makers.get(pending.pop(), "")) in free:
                free.remove(maker)
                held.add(maker)
                pending += network.nodes[maker].input
        nodes[name] = tuple(each for each in network.nodes if each in held)
    return nodes


def _of_delegate(
    names: list[str], traces: Path, artifact: Path, network: Network
) -> tuple[Nodes, list[str]]:
    """The file's operators are not the graph's nodes, so only a lone subgraph is traced."""
    left = list(left_by_delegate(traces, artifact).values())
    notes = [UNTIMED] if left else []
    if len(names) > 1 or macs_of(left):
        return {}, notes
    return {names[0]: tuple(n for n, macs in network.macs.items() if macs or not left)}, notes


def split(
    subgraph: Layer, cycles: Cycles, listed: dict[int, Listed], network: Network
) -> list[Layer]:
    """A subgraph's time, shared among its layers."""
    total = max(cycles.network, sum(cycles.layers.values()))
    known = [listed.get(number) for number in cycles.layers]
    clues = [
        Clue(multiplies=each.kind in PRODUCTS, last=network.makers.get(each.output))
        if each and each.kind not in MOVERS
        else Clue()
        for each in known
    ]
    layers = []
    for (number, count), each, traced in zip(
        cycles.layers.items(), known, trace(network, clues), strict=True
    ):
        nodes = tuple(name for name in traced if name in subgraph.nodes)
        layer = replace(
            subgraph,
            name=f"{subgraph.name} layer {number}" + (f": {each.output}" if each else ""),
            time_ms=subgraph.time_ms * count / total,
            nodes=nodes,
            op=each.kind if each and not nodes else None,
            only_moves_data=bool(each and each.kind in MOVERS),
        )
        layers.append(layer)
    rest_ms = subgraph.time_ms * (total - sum(cycles.layers.values())) / total
    between = Layer(f"{subgraph.name} between layers", rest_ms, placement=subgraph.placement)
    return [*layers, between] if rest_ms else layers
