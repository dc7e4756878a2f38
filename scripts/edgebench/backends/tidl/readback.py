"""How a network was split between the C7x and the CPU, whichever runtime ran it."""

import re
from collections import Counter
from pathlib import Path
from typing import NamedTuple

from edgebench.api.run import Placement
from edgebench.backends.litert import readback as litert
from edgebench.backends.onnxruntime.device.kernel_times import KERNEL_EVENT
from edgebench.backends.tidl import formats
from edgebench.backends.tidl.device.session import CONSOLE, SETTINGS
from edgebench.backends.tidl.formats import read_text
from edgebench.backends.tidl.package import RECORDS
from edgebench.errors import Failed
from edgebench.files import read_json
from edgebench.graph.interface import INTEGER_KERNELS
from edgebench.graph.macs import UNCOUNTED, macs_of, multiplies
from edgebench.graph.storage import load_structure
from edgebench.graph.tensors import activations_of, weights_of

LONGEST_REASON = 120
MAY_MULTIPLY = re.compile("Conv|Gemm|MatMul|Attention")


class Split(NamedTuple):
    on_cpu: dict[str, str]  # each node's operator, by its name
    cpu_macs: dict[str, int]  # by precision
    total_macs: int | None  # None if those of any node are unknown


def macs_by_precision(traces: Path, artifact: Path) -> dict[str, int]:
    _, cpu_macs, total_macs = _split(traces, artifact)
    precision = read_json(artifact / SETTINGS)["precision"]
    if not precision or total_macs is None:
        return {}
    return dict(Counter({precision: total_macs - sum(cpu_macs.values())}) + Counter(cpu_macs))


def placement(traces: Path, artifact: Path) -> Placement:
    on_cpu, cpu_macs, total_macs = _split(traces, artifact)
    listing = artifact / RECORDS / "graphvizInfo.txt"
    reasons = formats.parse_diagnoses(read_text(listing)) if listing.exists() else {}
    return Placement(
        accelerator="C7x",
        offload_share=1 - sum(cpu_macs.values()) / total_macs if total_macs else None,
        fallback={
            name: ": ".join(filter(None, [operator, reasons.get(name, "")[:LONGEST_REASON]]))
            for name, operator in on_cpu.items()
        },
        told=_told(artifact, read_text(traces / CONSOLE), len(on_cpu)),
    )


def _split(traces: Path, artifact: Path) -> Split:
    is_tflite = (artifact / "model.tflite").exists()
    return _of_delegate(traces, artifact) if is_tflite else _of_provider(traces, artifact)


def _of_delegate(traces: Path, artifact: Path) -> Split:
    left = left_by_delegate(traces, artifact)
    on_cpu = {each["outputs"][0]["name"] or f"#{index}": each["op"] for index, each in left.items()}
    total = litert.macs_of(read_json(traces / "operators.json"))
    return Split(on_cpu, litert.macs_of(list(left.values())), sum(total.values()))


def left_by_delegate(traces: Path, artifact: Path) -> dict[int, litert.Operator]:
    """The operators of a .tflite file that ran on the CPU, by their positions."""
    offloaded = {index for each in read_json(artifact / SETTINGS)["subgraphs"] for index in each}
    operators = read_json(traces / "operators.json")
    return {index: each for index, each in enumerate(operators) if index not in offloaded}


def _of_provider(traces: Path, artifact: Path) -> Split:
    """By the nodes that ONNX Runtime's profile shows on the CPU.

    The indices in allowedNode.txt would not do: they count nodes in ONNX Runtime's order, after its
    optimizer, and not in the file's.
    """
    kernels = {
        event["name"].removesuffix(KERNEL_EVENT): event["args"]
        for event in read_json(traces / "profile.json")
        if KERNEL_EVENT in event["name"]
    }
    on_cpu = {
        name: kernel["op_name"]
        for name, kernel in kernels.items()
        if kernel["provider"] == "CPUExecutionProvider"
    }
    if len(on_cpu) == len(kernels):
        raise Failed("ONNX Runtime's profile shows no node on the C7x")
    model = load_structure(artifact / "model.onnx")
    for value in model.graph.input:  # of a graph that came with its artifacts
        for axis in value.type.tensor_type.shape.dim:
            axis.dim_value = max(axis.dim_value, 1)
    nodes, tensors = model.graph.node, activations_of(model) | weights_of(model.graph)
    counts = [macs_of(node, tensors) if multiplies(node) else 0 for node in nodes]
    macs = {node.name: count or 0 for node, count in zip(nodes, counts, strict=True)}
    # The optimizer may have renamed a node, and its convolutions are not all known by type.
    heavy = {name for name, operator in on_cpu.items() if MAY_MULTIPLY.search(operator)}
    if None in counts or any(n.op_type in UNCOUNTED for n in nodes) or not heavy <= macs.keys():
        return Split(on_cpu, {}, None)
    cpu_macs: Counter[str] = Counter()
    for name in heavy:
        cpu_macs["int8" if on_cpu[name] in INTEGER_KERNELS else "fp32"] += macs[name]
    return Split(on_cpu, dict(cpu_macs), sum(filter(None, counts)))


def _told(artifact: Path, printed: str, on_cpu: int) -> dict[str, str | int | float]:
    settings = read_json(artifact / SETTINGS)
    offloaded = sum(map(len, settings["subgraphs"]))
    if (on_board := formats.parse_offloaded_nodes(printed)) not in (None, offloaded):
        raise Failed(f"the board offloaded {on_board} nodes, not {offloaded}")
    told: dict[str, str | int | float] = {
        "Subgraphs": len(settings["subgraphs"]),
        "Offloaded nodes": offloaded,
        "Nodes on the CPU": on_cpu,
        "Network version": settings["network_version"],
    }
    logs = (artifact / RECORDS).glob("*netLog.txt")
    layers = [formats.parse_layer_count(read_text(log)) for log in logs]
    if len(layers) == len(settings["subgraphs"]):
        told["TIDL layers"] = sum(layers)
    if tables := formats.parse_cycles(printed):
        told["C7x cycles"] = sum(table.network for table in tables)
    return told
