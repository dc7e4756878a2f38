"""Moves an ONNX graph's unsigned activations to signed ones, which LiteRT's kernels take.

Adding -128 to a tensor and to its zero point changes no value that it stands for.
"""

from collections import defaultdict

import numpy as np
import onnx
from onnx import helper, numpy_helper

from edgebench.graph.interface import REARRANGING
from edgebench.graph.structure import reads
from edgebench.graph.tensors import activations_of, infer_types

CARRYING = {*REARRANGING, "MaxPool", "Slice"}  # these may work on the integers


def use_signed_activations(model: onnx.ModelProto) -> None:
    """Inputs, outputs and whatever else is read as unsigned get a signed pair beside them."""
    graph = model.graph
    weights = {tensor.name: tensor for tensor in graph.initializer}
    types = {name: tensor.dtype for name, tensor in activations_of(model).items()}
    readers = defaultdict(list)
    for node in graph.node:
        for name in reads(node):
            readers[name].append(node)
    outputs = {value.name for value in graph.output}

    def is_unsigned(node: onnx.NodeProto) -> bool:
        integers = {"QuantizeLinear": node.output, "DequantizeLinear": node.input}.get(node.op_type)
        if not integers or node.input[0] in weights or types.get(integers[0]) != "uint8":
            return False
        return all(name in weights and np.prod(weights[name].dims) == 1 for name in _encoding(node))

    def ends_of(name: str) -> list[onnx.NodeProto | None]:
        """The DequantizeLinear nodes that a tensor reaches, and None for any other use."""
        ends: list[onnx.NodeProto | None] = [None] if name in outputs else []
        for node in readers[name]:
            if node.op_type in CARRYING:
                ends += ends_of(node.output[0])
            else:
                ends.append(node if is_unsigned(node) else None)
        return ends

    def signed_encoding(node: onnx.NodeProto) -> list[str]:
        scale, *zero_point = _encoding(node)
        offset = numpy_helper.to_array(weights[zero_point[0]]).item() if zero_point else 0
        name = f"edgebench_zero_point_{offset}"
        if name not in weights:
            weights[name] = numpy_helper.from_array(np.array(offset - 128, np.int8), name)
            graph.initializer.append(weights[name])
        return [scale, name]

    unsigned = {node.output[0]: node for node in graph.node if is_unsigned(node)}
    if not unsigned:
        return
    inner: set[str] = set()
    for name, node in unsigned.items():
        if node.op_type == "QuantizeLinear" and None not in (ends := ends_of(name)):
            inner.update([name], (end.output[0] for end in ends if end))
    nodes = []
    for node in graph.node:
        if node.output[0] not in unsigned:
            nodes.append(node)
        elif node.output[0] in inner:
            operands = [node.input[0], *signed_encoding(node)]
            nodes.append(helper.make_node(node.op_type, operands, node.output, node.name))
        else:
            nodes += _with_pair(node, signed_encoding(node))
    del graph.node[:], graph.value_info[:]
    graph.node.extend(nodes)
    infer_types(model)


def _encoding(node: onnx.NodeProto) -> list[str]:
    return [name for name in node.input[1:] if name]


def _with_pair(node: onnx.NodeProto, encoding: list[str]) -> list[onnx.NodeProto]:
    """The node, with a Q/DQ pair on its float side."""
    signed, between = f"{node.output[0]}_signed", f"{node.output[0]}_between"

    def pair(source: str, result: str) -> list[onnx.NodeProto]:
        return [
            helper.make_node("QuantizeLinear", [source, *encoding], [signed], signed),
            helper.make_node("DequantizeLinear", [signed, *encoding], [result], between),
        ]

    if node.op_type == "QuantizeLinear":
        source, node.input[0] = node.input[0], between
        return [*pair(source, between), node]
    result, node.output[0] = node.output[0], between
    return [node, *pair(between, result)]
