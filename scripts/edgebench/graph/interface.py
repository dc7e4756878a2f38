"""Describes a graph's inputs and outputs, for interface.json."""

import math
import re
from typing import cast

import onnx
from onnx import numpy_helper

from edgebench.api.interface import GraphSignature, InputSpec, OutputSpec, Quantization
from edgebench.api.tensors import Tensors
from edgebench.graph.macs import multiplies
from edgebench.graph.shapes import DynamicShape
from edgebench.graph.structure import (
    Step,
    downstream,
    reads,
    writers_of,
)
from edgebench.graph.tensors import Tensor, activations_of, describe

# These move values and change none.
REARRANGING = {"Flatten", "Identity", "Reshape", "Squeeze", "Transpose", "Unsqueeze"}
PROBABILITIES = {"Sigmoid", "QLinearSigmoid", "HardSigmoid", "Softmax", "QLinearSoftmax"}
KEEPING_PROBABILITIES = {
    *("QuantizeLinear", "DequantizeLinear", "Cast", "Clip", "Max", "Min"),
    *("Gather", "Slice", "Split", "ReduceMax", "ReduceMean"),
}
PICKING = {"ArgMax": 0, "ArgMin": 0, "TopK": -1}  # each with its default axis
DATA_DEPENDENT = {"Compress", "If", "Loop", "NonMaxSuppression", "NonZero", "Unique"}
INTEGER_KERNELS = {
    *("ConvInteger", "MatMulInteger", "QLinearConv", "QLinearMatMul"),
    # ONNX Runtime's own.
    *("QGemm", "QAttention", "MatMulIntegerToFloat", "MatMulNBits"),
    *("DynamicQuantizeMatMul", "DynamicQuantizeLSTM"),
}


def describe_interface(
    model: onnx.ModelProto, runs: list[Tensors], declared: dict[str, DynamicShape]
) -> GraphSignature:
    """`runs` are outputs for different inputs, and `declared` the shapes that the source gave."""
    links, results = _Links(model.graph), runs[0]
    inferred = activations_of(model)
    shapes = _output_shapes(model.graph, inferred, runs, declared)

    def output(name: str) -> OutputSpec:
        spec: OutputSpec = {
            "dtype": results[name].dtype.name,
            "shape": shapes[name],
            "sigmoid": links.origin(name, KEEPING_PROBABILITIES) in PROBABILITIES,
        }
        node = links.writer(name, REARRANGING | {"Cast"})
        if node and node.op_type in PICKING:
            axes = (each.i for each in node.attribute if each.name == "axis")
            axis, candidates = next(axes, PICKING[node.op_type]), inferred.get(node.input[0])
            spec["picks_from"] = (candidates and candidates.shape[axis]) or 0
        if quantization := links.quantization(links.writer(name), "QuantizeLinear"):
            spec["quantization"] = quantization
        return spec

    inputs, outputs = input_specs(model.graph), {name: output(name) for name in results}
    for name, spec in inputs.items():
        if quantization := links.quantization(links.reader(name), "DequantizeLinear"):
            spec["quantization"] = quantization
    return {"inputs": inputs, "outputs": outputs, "quantized": is_quantized(model.graph)}


def input_specs(graph: onnx.GraphProto) -> dict[str, InputSpec]:
    """Of a graph whose inputs' shapes have been fixed."""
    return {value.name: cast(InputSpec, describe(value)._asdict()) for value in graph.input}


def keypoint_values(model: onnx.ModelProto) -> int:
    """For each box of a pose model, as Ultralytics records them: [17, 3]."""
    stated = next((each.value for each in model.metadata_props if each.key == "kpt_shape"), "")
    return math.prod(map(int, re.findall(r"\d+", stated) or [0]))


def is_quantized(graph: onnx.GraphProto) -> bool:
    """Whether any of its multiplications is on integers, or by integers that were just widened."""
    links = _Links(graph)
    return any(
        node.op_type in INTEGER_KERNELS
        or (multiplies(node) and links.origin(node.input[1]) == "DequantizeLinear")
        for node in graph.node
    )


def _output_shapes(
    graph: onnx.GraphProto,
    inferred: dict[str, Tensor],
    runs: list[Tensors],
    declared: dict[str, DynamicShape],
) -> dict[str, DynamicShape]:
    seen = {name: [list(run[name].shape) for run in runs] for name in runs[0]}
    selected = _computed_from(graph, DATA_DEPENDENT)

    def shape(name: str) -> DynamicShape:
        first = seen[name][0]
        if name not in selected and all(each == first for each in seen[name]):
            return list(first)
        known = inferred[name].shape if name in inferred else []
        if not any(known):  # as after a loop
            known = declared[name]
        if any(len(each) != len(known) for each in seen[name]):
            return [None] * len(first)
        lengths = zip(known, *seen[name], strict=True)
        return [each[0] if len(set(each)) == 1 else None for each in lengths]

    return {name: shape(name) for name in seen}


def _computed_from(graph: onnx.GraphProto, op_types: set[str]) -> set[str]:
    steps = [Step(reads(node), [*filter(None, node.output)], {}) for node in graph.node]
    starts = {n for n, node in enumerate(graph.node) if node.op_type in op_types}
    return {name for n in downstream(steps, starts) for name in graph.node[n].output}


class _Links:
    def __init__(self, graph: onnx.GraphProto) -> None:
        self._writers = writers_of(graph)
        self._readers = {node.input[0]: node for node in graph.node if node.input}
        self._scalars = {
            tensor.name: numpy_helper.to_array(tensor).item()
            for tensor in graph.initializer
            if math.prod(tensor.dims) == 1
        }

    def writer(self, name: str, through: set[str] = REARRANGING) -> onnx.NodeProto | None:
        node = self._writers.get(name)
        return self.writer(node.input[0], through) if node and node.op_type in through else node

    def reader(self, name: str) -> onnx.NodeProto | None:
        node = self._readers.get(name)
        return self.reader(node.output[0]) if node and node.op_type in REARRANGING else node

    def origin(self, name: str, through: set[str] | None = None) -> str | None:
        node = self.writer(name, REARRANGING | (through or set()))
        return node.op_type if node else None

    def quantization(self, node: onnx.NodeProto | None, op_type: str) -> Quantization | None:
        if node is None or node.op_type != op_type:
            return None
        parameters = [name for name in node.input[1:] if name]
        if not self._scalars.keys() >= set(parameters):  # computed, or one for each channel
            return None
        scale, zero_point, *_ = [*(self._scalars[name] for name in parameters), 0]
        return {"scale": scale, "zero_point": zero_point}
