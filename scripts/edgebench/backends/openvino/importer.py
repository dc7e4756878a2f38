"""Reads an ONNX graph into OpenVINO, in the forms that its integer kernels compute rightly."""

import re
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
import onnx

from edgebench.backends.openvino.device.library import cause_of, openvino
from edgebench.backends.openvino.gates import unround_gates
from edgebench.backends.openvino.spellings import AROUND_INTEGERS
from edgebench.errors import Failed, Unsupported
from edgebench.graph import storage
from edgebench.graph.culprit import named
from edgebench.graph.interface import is_quantized
from edgebench.graph.qoperator import spell_as_qdq
from edgebench.graph.saturation import UNSIGNED_NOTE, unsign_wide_weights
from edgebench.graph.signs import recode_activations
from edgebench.graph.spellings.common import COMMON
from edgebench.graph.spellings.writer import respell
from edgebench.graph.structure import scopes

LACKING = re.compile(r"No conversion rule found for operations: (.*)")
REFUSED = re.compile(r"While validating ONNX node '<Node\((\w+)\): (.*?)>':\s*(.*)")
VERSION = re.compile(r"-\d+\b")


def convert(graph: Path, result: Path, is_own_reference: bool, saturates: bool) -> list[str]:
    """Returns notes. A source that came quantized keeps every rounding that it has."""
    notes = []
    with tempfile.TemporaryDirectory(dir=result.parent) as scratch:
        structure = storage.load_structure(graph)
        copy = Path(scratch, graph.name)
        if is_quantized(structure.graph):
            if not is_own_reference:
                unround_gates(structure, graph.parent)
            spell_as_qdq(structure, graph.parent)
            respell(structure, graph.parent, COMMON)
            if saturates and unsign_wide_weights(structure.graph, graph.parent):
                notes.append(UNSIGNED_NOTE)
            model = _read_quantized(structure, graph.parent, copy)
        elif respell(structure, graph.parent, COMMON):
            storage.save(structure, copy, graph.parent)
            model = _read(copy)
        else:
            model = _read(graph)
        # Unless told not to, it stores every float weight in FP16.
        openvino.save_model(model, result, compress_to_fp16=False)
    return notes


def _read_quantized(structure: onnx.ModelProto, weights_in: Path, copy: Path) -> Any:
    # A convolution misreads signed activations that have a zero point and come from a Concat.
    recode_activations(structure.graph, "uint8", weights_in)
    respell(structure, weights_in, AROUND_INTEGERS)
    storage.save(structure, copy, weights_in)
    model = _read(copy)
    _sum_batches_in_float(model)
    return model


def _read(graph: Path) -> Any:
    try:
        return openvino.Core().read_model(graph)
    except RuntimeError as error:
        if lacking := LACKING.search(str(error)):
            names = VERSION.sub("", lacking[1])
            noun = "operators" if "," in names else "operator"
            kinds = {name.rpartition(".")[2] for name in names.strip().split(", ")}
            nested = scopes(storage.load_structure(graph).graph)
            nodes = [node for scope in nested for node in scope.node if node.op_type in kinds]
            where = f", {named(nodes)}" if nodes else ""
            raise Unsupported(
                f"OpenVINO's ONNX frontend lacks the {noun} {names}{where}"
            ) from error
        if refused := REFUSED.search(str(error)):
            op_type, node, cause = refused.groups()
            raise Unsupported(
                f"OpenVINO cannot convert the {op_type} at the node {node}: {cause}"
            ) from error
        raise Failed(f"OpenVINO cannot read the graph: {cause_of(error)}") from error


def _sum_batches_in_float(model: Any) -> None:
    """The integer kernel that sums over axis 1 is wrong for a batch of several samples. OpenVINO
    does not carry integers through a Maximum, and this one changes no value."""
    for op in model.get_ops():
        if op.get_type_name() not in ("ReduceMean", "ReduceSum"):
            continue
        data, axes = op.input_value(0), op.input_value(1).get_node()
        shape = data.get_partial_shape()
        is_batch = shape.is_static and len(shape) > 1 and shape.to_shape()[0] > 1
        is_known = axes.get_type_name() == "Constant" and data.element_type == openvino.Type.f32
        if is_batch and is_known and 1 in axes.data % len(shape):
            floats = openvino.opset8.maximum(data, np.finfo(np.float32).min)
            op.input(0).replace_source_output(floats.output(0))
