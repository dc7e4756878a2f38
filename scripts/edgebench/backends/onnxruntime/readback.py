"""Which kernels ONNX Runtime executed, and on tensors of which type."""

from collections import Counter
from pathlib import Path
from typing import Any

import onnx

from edgebench.api.precision import kernel_precision
from edgebench.backends.onnxruntime.device.kernel_times import read_events
from edgebench.backends.onnxruntime.old_profiles import Kernel, macs_from_sizes
from edgebench.graph.macs import UNCOUNTED, Shape, composite_macs, count_macs
from edgebench.graph.storage import load_structure

QUANTIZE_THEIR_INPUT = ("DynamicQuantizeMatMul", "DynamicQuantizeLSTM")


def macs_by_precision(traces: Path, artifact: Path) -> dict[str, int]:
    graph = load_structure(traces / "optimized.onnx").graph
    nodes = {f"{node.name}_kernel_time": node for node in graph.node}
    events = read_profile(traces)
    kernels = [(nodes[each["name"]], each["args"]) for each in events if each["name"] in nodes]
    return macs_of_kernels(graph, kernels)


def placement(traces: Path, artifact: Path) -> None:
    return None


def read_profile(folder: Path) -> list[dict[str, Any]]:
    return read_events(folder / "profile.json")


def macs_of_kernels(graph: onnx.GraphProto, kernels: list[Kernel]) -> dict[str, int]:
    if not any("input_type_shape" in profiled for _, profiled in kernels):
        return macs_from_sizes(graph, kernels)
    weights = {tensor.name: list(tensor.dims) for tensor in graph.initializer}
    macs: Counter[str] = Counter()
    for node, profiled in kernels:
        if operands := _tensors(profiled.get("input_type_shape", [])):
            shapes = _input_shapes(node, [shape for _, shape in operands], weights)
            results = [shape for _, shape in _tensors(profiled["output_type_shape"])]
            dtype = "int8" if node.op_type in QUANTIZE_THEIR_INPUT else operands[0][0]
            count: int | None = count_macs(node, shapes, results)
            if node.op_type in UNCOUNTED:
                given = {n: shape for n, shape in enumerate(shapes) if node.input[n]}
                count = composite_macs(node, given)
            macs[kernel_precision(dtype) or dtype] += count or 0
    return dict(+macs)


def _tensors(listed: list[dict[str, Any]]) -> list[tuple[str, Shape]]:
    return [item for tensor in listed for item in tensor.items()]


def _input_shapes(
    node: onnx.NodeProto, profiled: list[Shape], weights: dict[str, Shape]
) -> list[Shape]:
    """The profile leaves out weights that a kernel has repacked; the graph still has them."""
    remaining = list(profiled)
    shapes = []
    for name in node.input:
        repacked = name in weights and remaining[:1] != [weights[name]]
        shapes.append(
            remaining.pop(0) if name and remaining and not repacked else weights.get(name, [])
        )
    return shapes
