"""ops.csv: a row for each node of a graph."""

import csv
from pathlib import Path
from typing import Any

import onnx

from edgebench.graph.macs import UNCOUNTED, count_macs, multiplies
from edgebench.graph.tensors import Tensor, activations_of, weights_of
from edgebench.spreadsheet import as_text

COLUMNS = ["node", "op", "shapes", "macs", "weight_bytes", "activation_bytes"]


def write_operations(model: onnx.ModelProto, table: Path) -> int | None:
    """Returns the graph's MACs for one batch, or None if those of any node are unknown."""
    weights = weights_of(model.graph)
    tensors = activations_of(model) | weights
    rows = [_row(node, tensors, weights) for node in model.graph.node]
    with table.open("w", newline="", encoding="utf-8") as file:
        writer = csv.DictWriter(file, COLUMNS)
        writer.writeheader()
        writer.writerows(rows)
    macs = [row["macs"] for row in rows]
    return None if None in macs else sum(macs)


def _row(
    node: onnx.NodeProto, tensors: dict[str, Tensor], weights: dict[str, Tensor]
) -> dict[str, Any]:
    inputs, outputs = ([name for name in names if name] for names in (node.input, node.output))
    known = all(name in tensors and tensors[name].is_static for name in inputs + outputs)

    def shapes(names: list[str]) -> list[Any]:
        return [tensors[name].shape if name in tensors else [None] for name in names]

    moved = (tensors[name].bytes for name in inputs + outputs if name not in weights)
    countable = node.op_type not in UNCOUNTED and (known or not multiplies(node))
    return {
        "node": as_text(node.name),
        "op": as_text(node.op_type),
        "shapes": f"{_text(shapes(inputs))} -> {_text(shapes(outputs))}",
        "macs": count_macs(node, shapes(inputs), shapes(outputs)) if countable else None,
        "weight_bytes": sum(weights[name].bytes for name in inputs if name in weights),
        "activation_bytes": sum(moved) if known else None,
    }


def _text(shapes: list[Any]) -> str:
    return " ".join(
        "[" + "x".join("?" if length is None else str(length) for length in shape) + "]"
        for shape in shapes
    )
