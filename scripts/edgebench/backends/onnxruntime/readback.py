"""Which kernels ONNX Runtime executed, and on tensors of which type."""

from collections import Counter
from pathlib import Path
from typing import Any

import onnx

from edgebench.files import read_json
from edgebench.graph.macs import Shape, count_macs
from edgebench.graph.storage import load_structure

PRECISIONS = {"float": "fp32", "float16": "fp16", "int8": "int8", "uint8": "int8"}
QUANTIZES_ITS_INPUT = "DynamicQuantizeMatMul"


def macs_by_precision(evidence: Path, artifact: Path) -> dict[str, int]:
    graph = load_structure(evidence / "optimized.onnx").graph
    weights = {tensor.name: list(tensor.dims) for tensor in graph.initializer}
    nodes = {node.name: node for node in graph.node}
    macs: Counter[str] = Counter()
    for event in read_json(evidence / "profile.json"):
        node = nodes.get(event["name"].removesuffix("_kernel_time"))
        if node and event["args"].get("input_type_shape"):
            operands = _tensors(event["args"]["input_type_shape"])
            shapes = _input_shapes(node, [shape for _, shape in operands], weights)
            results = [shape for _, shape in _tensors(event["args"]["output_type_shape"])]
            dtype = "int8" if node.op_type == QUANTIZES_ITS_INPUT else operands[0][0]
            macs[PRECISIONS.get(dtype, dtype)] += count_macs(node, shapes, results)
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
