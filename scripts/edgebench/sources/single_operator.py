"""One operator with seeded random weights and no bias, as ONNX."""

import math
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

from edgebench.api.source import About
from edgebench.errors import Unsupported

OPSET, IR_VERSION = 13, 7  # which the oldest runtimes of boards read
MOST_ELEMENTS = 2**28  # a gigabyte of FP32

Values = dict[str, Any]


class Operator(NamedTuple):
    type: str
    input: list[int]
    weights: list[int]
    output: list[int]
    fan_in: int
    attributes: dict[str, Any]


def export(exported: Path, source: Path, op: str, values: Values) -> About:
    operator = {"gemm": _gemm, "conv": _conv}[op](values)
    for shape in (operator.input, operator.weights, operator.output):
        if math.prod(shape) > MOST_ELEMENTS:
            raise Unsupported(f"a tensor of the shape {shape} would take more than a gigabyte")
    onnx.save(_to_onnx(op, operator), exported)
    return {"random_weights": True}


def _gemm(values: Values) -> Operator:
    m, k, n = values["m"], values["k"], values["n"]
    if values["as"] == "matmul":
        return Operator("MatMul", [m, k], [k, n], [m, n], k, {})
    # The rows become the pixels of an image that is as near to a square as m allows.
    height = max(each for each in range(1, math.isqrt(m) + 1) if m % each == 0)
    sides = [height, m // height]
    window = {"kernel_shape": [1, 1]}
    return Operator("Conv", [1, k, *sides], [n, k, 1, 1], [1, n, *sides], k, window)


def _conv(values: Values) -> Operator:
    batch, size, kernel, stride = (values[key] for key in ("batch", "size", "kernel", "stride"))
    channels = values["channels"]
    filters = values.get("out_channels") or channels
    groups = channels if values["groups"] == "depthwise" else values["groups"]
    for count in (channels, filters):
        if count % groups:
            raise Unsupported(f"{count} channels do not divide into {groups} groups")
    weights, side = [filters, channels // groups, kernel, kernel], math.ceil(size / stride)
    attributes = {
        "kernel_shape": [kernel, kernel],
        "strides": [stride, stride],
        "pads": [(kernel - 1) // 2] * 2 + [kernel // 2] * 2,
        "group": groups,
    }
    image, output = [batch, channels, size, size], [batch, filters, side, side]
    return Operator("Conv", image, weights, output, math.prod(weights[1:]), attributes)


def _to_onnx(name: str, operator: Operator) -> onnx.ModelProto:
    weights = np.random.default_rng(0).standard_normal(operator.weights, np.float32)
    weights /= math.sqrt(operator.fan_in)  # so that no sum overflows FP16
    node = helper.make_node(operator.type, ["x", "w"], ["y"], name, **operator.attributes)
    graph = helper.make_graph(
        [node],
        name,
        [helper.make_tensor_value_info("x", TensorProto.FLOAT, operator.input)],
        [helper.make_tensor_value_info("y", TensorProto.FLOAT, operator.output)],
        [numpy_helper.from_array(weights, "w")],
    )
    opsets = [helper.make_opsetid("", OPSET)]
    return helper.make_model(graph, opset_imports=opsets, ir_version=IR_VERSION)
