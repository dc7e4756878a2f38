"""ops.csv: a row for each node of a graph."""

import csv
import re
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import onnx

from edgebench.files import as_text
from edgebench.graph.composite_macs import composite_macs
from edgebench.graph.macs import UNCOUNTED, count_macs, multiplies
from edgebench.graph.tensors import Tensor, activations_of, weights_of

COLUMNS = ["node", "op", "shapes", "macs", "weight_bytes", "activation_bytes"]
# Vendors keep adding fused operators, and one that is not known must not count as nothing.
SOUNDS_LIKE_A_PRODUCT = re.compile(r"(Conv|Gemm|MatMul|Attention|MoE)(?![a-z])")


def write_operations(model: onnx.ModelProto, table: Path) -> int | None:
    """Returns the graph's MACs for one batch, or None if any node's are unknown."""
    weights = weights_of(model.graph)
    tensors = activations_of(model) | weights
    rows = [_row(node, tensors, weights) for node in model.graph.node]
    with table.open("w", newline="", encoding="utf-8") as file:
        writer = csv.DictWriter(file, COLUMNS)
        writer.writeheader()
        writer.writerows(rows)
    macs = [row["macs"] for row in rows]
    return None if None in macs else sum(macs)


def macs_of(node: onnx.NodeProto, tensors: dict[str, Tensor]) -> int | None:
    """For the whole batch, and the same in every precision; None where they cannot be known."""
    if multiplies(node):
        if not _is_known(node, tensors):
            return None
        return count_macs(node, _shapes(node.input, tensors), _shapes(node.output, tensors))
    if node.op_type not in UNCOUNTED and not SOUNDS_LIKE_A_PRODUCT.search(node.op_type):
        return 0
    if not _are_static(node.input, tensors):
        return None
    positions = [position for position, name in enumerate(node.input) if name]
    return composite_macs(node, dict(zip(positions, _shapes(node.input, tensors), strict=True)))


def _row(
    node: onnx.NodeProto, tensors: dict[str, Tensor], weights: dict[str, Tensor]
) -> dict[str, Any]:
    inputs, outputs = ([name for name in names if name] for names in (node.input, node.output))
    moved = (tensors[name].bytes for name in inputs + outputs if name not in weights)
    return {
        "node": as_text(node.name),
        "op": as_text(node.op_type),
        "shapes": f"{_text(_shapes(inputs, tensors))} -> {_text(_shapes(outputs, tensors))}",
        "macs": macs_of(node, tensors),
        "weight_bytes": sum(weights[name].bytes for name in inputs if name in weights),
        "activation_bytes": sum(moved) if _is_known(node, tensors) else None,
    }


def _is_known(node: onnx.NodeProto, tensors: dict[str, Tensor]) -> bool:
    return _are_static([*node.input, *node.output], tensors)


def _are_static(names: Iterable[str], tensors: dict[str, Tensor]) -> bool:
    return all(name in tensors and tensors[name].is_static for name in names if name)


def _shapes(names: Iterable[str], tensors: dict[str, Tensor]) -> list[Any]:
    return [tensors[name].shape if name in tensors else [None] for name in names if name]


def _text(shapes: list[Any]) -> str:
    return " ".join(
        "[" + "x".join("?" if length is None else str(length) for length in shape) + "]"
        for shape in shapes
    )
