"""Multiply-accumulates of a graph's nodes, standard or fused by ONNX Runtime, and ops.csv."""

import csv
import math
import re
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

import onnx

from edgebench.files import as_text
from edgebench.graph.structure import (
    attributes_of,
)
from edgebench.graph.tensors import Tensor, activations_of, weights_of

Shape = list[int]

# The position of the weights among a convolution's inputs.
CONVOLUTIONS = {"Conv": 1, "ConvInteger": 1, "FusedConv": 1, "NhwcFusedConv": 1, "QLinearConv": 3}
PRODUCTS = {
    *("Gemm", "FusedGemm", "QGemm"),
    *("MatMul", "FusedMatMul", "MatMulInteger", "MatMulIntegerToFloat", "QLinearMatMul"),
    "DynamicQuantizeMatMul",
}
# These may multiply too, so a total of `count_macs` would be wrong. `macs_of` counts most of them.
UNCOUNTED = {
    *("LSTM", "GRU", "RNN", "Einsum", "DeformConv", "If", "Loop", "Scan"),
    *("Attention", "MultiHeadAttention", "GroupQueryAttention", "MatMulNBits"),
    *("QAttention", "DynamicQuantizeLSTM"),
}

Inputs = dict[int, Shape]  # by position, without those that are left out
Attributes = dict[str, Any]

COLUMNS = ["node", "op", "shapes", "macs", "weight_bytes", "activation_bytes"]
# Vendors keep adding fused operators, and one that is not known must not count as nothing.
SOUNDS_LIKE_A_PRODUCT = re.compile(r"(Conv|Gemm|MatMul|Attention|MoE)(?![a-z])")


def multiplies(node: onnx.NodeProto) -> bool:
    return node.op_type in {*CONVOLUTIONS, *PRODUCTS, "ConvTranspose"}


def count_macs(node: onnx.NodeProto, inputs: list[Shape], outputs: list[Shape]) -> int:
    """Convolutions and matrix products, for the whole batch; other operators count as 0."""
    if node.op_type in CONVOLUTIONS:
        return math.prod(outputs[0]) * math.prod(inputs[CONVOLUTIONS[node.op_type]][1:])
    if node.op_type == "ConvTranspose":
        return math.prod(inputs[0]) * math.prod(inputs[1][1:])
    if node.op_type in PRODUCTS:
        flags = {each.name for each in node.attribute if each.i}
        rows_axis = 0 if "transBatchA" in flags else -2
        return math.prod(outputs[0]) * inputs[0][rows_axis if "transA" in flags else -1]
    return 0


def macs_of(node: onnx.NodeProto, tensors: dict[str, Tensor]) -> int | None:
    """For the whole batch, and the same in every precision; None where they cannot be known."""
    if multiplies(node):
        if not _are_static([*node.input, *node.output], tensors):
            return None
        return count_macs(node, _shapes(node.input, tensors), _shapes(node.output, tensors))
    if node.op_type not in UNCOUNTED and not SOUNDS_LIKE_A_PRODUCT.search(node.op_type):
        return 0
    if not _are_static(node.input, tensors):
        return None
    positions = [position for position, name in enumerate(node.input) if name]
    return composite_macs(node, dict(zip(positions, _shapes(node.input, tensors), strict=True)))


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
        "activation_bytes": sum(moved) if _are_static(inputs + outputs, tensors) else None,
    }


def _are_static(names: Iterable[str], tensors: dict[str, Tensor]) -> bool:
    return all(name in tensors and tensors[name].is_static for name in names if name)


def _shapes(names: Iterable[str], tensors: dict[str, Tensor]) -> list[Any]:
    return [tensors[name].shape if name in tensors else [None] for name in names if name]


def _text(shapes: list[Any]) -> str:
    return " ".join(
        "[" + "x".join("?" if length is None else str(length) for length in shape) + "]"
        for shape in shapes
    )


def composite_macs(node: onnx.NodeProto, inputs: Inputs) -> int | None:
    """Of the operators that are more than one convolution or product. None where the count
    depends on the data, or the operator is not known here.

    Each is counted as its plain definition computes it: a mask or a causal order saves nothing.
    """
    count = COUNTERS.get((node.domain.removeprefix("ai.onnx"), node.op_type))
    return count(inputs, attributes_of(node)) if count else None


def _recurrent(inputs: Inputs, attributes: Attributes) -> int:
    return math.prod(inputs[0][:2]) * (math.prod(inputs[1]) + math.prod(inputs[2]))


def _deformable(inputs: Inputs, attributes: Attributes) -> int:
    batch, _, *positions = inputs[2]
    return batch * math.prod(positions) * math.prod(inputs[1])


def _packed_product(inputs: Inputs, attributes: Attributes) -> int:
    return math.prod(inputs[0]) * attributes["N"]


def _einsum(inputs: Inputs, attributes: Attributes) -> int | None:
    """With more than two operands, the work depends on the order that the runtime chooses."""
    if len(inputs) != 2:
        return 0 if len(inputs) == 1 else None
    operands, arrow, result = attributes["equation"].decode().replace(" ", "").partition("->")
    left, right = map(_axes, operands.split(","), inputs.values())
    shared = {label for label in left.keys() & right.keys() if label.isalpha()}
    if (arrow and shared <= set(result)) or not shared:
        return 0  # nothing is accumulated, as in Mul
    return math.prod(max(left.get(label, 1), right.get(label, 1)) for label in left | right)


def _axes(term: str, shape: Shape) -> dict[str, int]:
    """Those of an ellipsis are numbered from its end, as they broadcast."""
    before, _, after = term.partition("...")
    hidden = map(str, range(len(shape) - len(before + after), 0, -1))
    return dict(zip([*before, *hidden, *after], shape, strict=True))


def _attention(inputs: Inputs, attributes: Attributes) -> int:
    query, value = inputs[0], inputs[2]
    if len(query) == 4:
        heads, value_size = query[1], value[3]
    else:
        heads, value_size = attributes["q_num_heads"], value[2] // attributes["kv_num_heads"]
    keys = value[-2] + _past_length(inputs, 4)
    return keys * (math.prod(query) + query[0] * query[-2] * heads * value_size)


def _projecting_attention(inputs: Inputs, attributes: Attributes, past: int = 4) -> int | None:
    if attributes.get("past_present_share_buffer"):
        return None
    (batch, length, _), weights = inputs[0], inputs[1]
    query_width, _, value_width = attributes.get("qkv_hidden_sizes", [weights[1] // 3] * 3)
    keys = length + _past_length(inputs, past)
    return batch * length * (math.prod(weights) + keys * (query_width + value_width))


def _quantized_attention(inputs: Inputs, attributes: Attributes) -> int | None:
    return _projecting_attention(inputs, attributes, past=8)


def _multi_head_attention(inputs: Inputs, attributes: Attributes) -> int | None:
    if 8 in inputs:  # the length of a past that fills only part of its buffer
        return None
    query, value = inputs[0], inputs.get(2)
    if value is None:  # packed with the keys, or with the queries too
        _, length, heads, _, size = inputs.get(1, query)
        widths = 2 * heads * size
    else:
        length = value[-2]
        widths = query[2] + math.prod(value[1:]) // length
    return query[0] * query[1] * (length + _past_length(inputs, 6)) * widths


def _group_query_attention(inputs: Inputs, attributes: Attributes) -> int | None:
    if 3 in inputs:  # how much of the past is used is among the inputs
        return None
    (batch, length, width), heads = inputs[0], attributes["num_heads"]
    if 1 not in inputs:  # packed with the keys and the values
        width = heads * width // (heads + 2 * attributes["kv_num_heads"])
    return batch * length * inputs.get(1, inputs[0])[1] * 2 * width


def _past_length(inputs: Inputs, position: int) -> int:
    return inputs[position][-2] if position in inputs else 0


COUNTERS: dict[tuple[str, str], Callable[[Inputs, Attributes], int | None]] = {
    ("", "LSTM"): _recurrent,
    ("", "GRU"): _recurrent,
    ("", "RNN"): _recurrent,
    ("", "DeformConv"): _deformable,
    ("", "Einsum"): _einsum,
    ("", "Attention"): _attention,
    ("com.microsoft", "Attention"): _projecting_attention,
    ("com.microsoft", "QAttention"): _quantized_attention,
    ("com.microsoft", "MultiHeadAttention"): _multi_head_attention,
    ("com.microsoft", "GroupQueryAttention"): _group_query_attention,
    ("com.microsoft", "MatMulNBits"): _packed_product,
    ("com.microsoft", "DynamicQuantizeLSTM"): _recurrent,
}
