"""Writes QLinearConv and its kin as Q/DQ pairs around float operators, which mean the same.

ONNX Runtime runs both forms. The other toolchains make integer kernels only of the second.
"""

from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import onnx
from onnx import helper, numpy_helper

from edgebench.api.tensors import Array
from edgebench.graph import storage
from edgebench.graph.structure import (
    attributes_of,
    initializers_of,
)
from edgebench.graph.tensors import infer_types


class Form(NamedTuple):
    """Positions among the inputs. A scale and a zero point follow each operand."""

    op_type: str
    operands: tuple[int, ...]
    result_scale: int
    bias: int | None = None


FORMS = {
    "QLinearConv": Form("Conv", (0, 3), 6, bias=8),
    "QGemm": Form("Gemm", (0, 3), 7, bias=6),
    "QLinearMatMul": Form("MatMul", (0, 3), 6),
    **{f"QLinear{op}": Form(op, (0, 3), 6) for op in ("Add", "Mul")},
    **{
        f"QLinear{op}": Form(op, (0,), 3)
        for op in ("AveragePool", "GlobalAveragePool", "LeakyRelu", "Sigmoid")
    },
}


def convert_to_qdq(model: onnx.ModelProto, weights_in: Path) -> None:
    graph = model.graph
    weights = initializers_of(graph)
    forms = [_form_of(node, weights) for node in graph.node]
    if not any(forms):
        return

    def scales(name: str) -> Array:
        return storage.values(weights[name], weights_in)

    nodes = [
        each
        for node, form in zip(graph.node, forms, strict=True)
        for each in (_decomposed(node, form, graph, scales) if form else [node])
    ]
    del graph.node[:]
    graph.node.extend(nodes)
    infer_types(model)


def _form_of(node: onnx.NodeProto, weights: dict[str, onnx.TensorProto]) -> Form | None:
    form = FORMS.get(node.op_type)
    if node.op_type == "QLinearConcat":
        form = Form("Concat", tuple(range(2, len(node.input), 3)), 0)
    if form is None or any(each.name == "channels_last" and each.i for each in node.attribute):
        return None
    return form if all(node.input[at + 1] in weights for at in form.operands) else None


def _decomposed(
    node: onnx.NodeProto, form: Form, graph: onnx.GraphProto, scales: Callable[[str], Array]
) -> list[onnx.NodeProto]:
    inputs, result = [*node.input, "", "", ""], node.output[0]
    attributes = attributes_of(node)
    attributes.pop("channels_last", None)
    axis = 0 if form.op_type == "Conv" or attributes.get("transB") else -1
    nodes: list[onnx.NodeProto] = []

    def add(op_type: str, operands: list[str], output: str = "", **settings: Any) -> str:
        output = output or f"{result}_step{len(nodes)}"
        name = f"{node.name or result}_step{len(nodes)}"
        nodes.append(helper.make_node(op_type, operands, [output], name, **settings))
        return output

    def widened(operands: list[str], scale: Array, axis: int) -> str:
        settings = {"axis": axis} if scale.size > 1 else {}
        return add("DequantizeLinear", [*filter(None, operands)], "", **settings)

    floats = [widened(inputs[at : at + 3], scales(inputs[at + 1]), axis) for at in form.operands]
    if form.bias and inputs[form.bias]:
        left, right = (scales(inputs[at + 1]) for at in form.operands)
        scale = left * right * np.float32(attributes.get("alpha", 1))
        name = f"{result}_bias_scale"
        graph.initializer.append(numpy_helper.from_array(np.asarray(scale), name))
        floats.append(widened([inputs[form.bias], name], scale, axis=-1))
    encoding = [*filter(None, inputs[form.result_scale : form.result_scale + 2])]
    computed = add(form.op_type, floats, "" if encoding else result, **attributes)
    nodes[-1].name = node.name or nodes[-1].name  # so that profiles trace to it
    if encoding:  # QGemm may give floats
        add("QuantizeLinear", [computed, *encoding], result)
    return nodes
