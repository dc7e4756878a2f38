"""The `simplify` stage: fix the shapes, run onnxsim, and check that the outputs are unchanged."""

from pathlib import Path
from typing import Any

import numpy as np
import onnx
import onnxsim

from edgebench.errors import Failed
from edgebench.evaluate.comparison import MATCH_DB, Comparison
from edgebench.files import write_json
from edgebench.graph.interface import describe_interface
from edgebench.graph.operations import write_operations
from edgebench.graph.session import open_plain
from edgebench.graph.shapes import ShapeSettings, fix_shapes
from edgebench.graph.tensors import describe, random_tensor
from edgebench.runner.feeds import Tensors

PER_CHANNEL_OPSET = 13  # the first whose DequantizeLinear has an axis
CHECKED_BATCHES = 2


def simplify(
    exported: Path, simplified: Path, ops: Path, interface: Path, shape: ShapeSettings
) -> None:
    original = onnx.load(exported)
    _drop_weights_from_inputs(original)
    inputs = _fix_inputs(original.graph, shape)
    generator = np.random.default_rng(0)
    trials = [
        {name: random_tensor(generator, **tensor) for name, tensor in inputs.items()}
        for _ in range(CHECKED_BATCHES)
    ]
    expected = list(map(open_plain(original), trials))
    model, notes = _simplest_equivalent(original, trials, expected)
    _name_nodes(model.graph)
    onnx.save(model, simplified)
    macs = write_operations(model, ops)
    batch = shape["batch"] or _batch_size(trials[0], expected[0])
    write_json(
        interface,
        {
            **describe_interface(model, expected[0]),
            "batch": batch,
            "macs": None if macs is None else macs // batch,
            "notes": notes,
        },
    )


def _drop_weights_from_inputs(model: onnx.ModelProto) -> None:
    """Old exporters list them there, which keeps every tool from treating them as constants."""
    weights = {tensor.name for tensor in model.graph.initializer}
    for value in [value for value in model.graph.input if value.name in weights]:
        model.graph.input.remove(value)
    model.ir_version = max(model.ir_version, 4)


def _fix_inputs(graph: onnx.GraphProto, settings: ShapeSettings) -> dict[str, dict[str, Any]]:
    if not graph.input:
        raise Failed("the model has no inputs")
    shapes = fix_shapes({value.name: describe(value).shape for value in graph.input}, settings)
    for value in graph.input:
        for axis, length in zip(value.type.tensor_type.shape.dim, shapes[value.name], strict=True):
            axis.dim_value = length
    del graph.value_info[:]  # inferred for the old shapes
    return {value.name: describe(value)._asdict() for value in graph.input}


def _batch_size(inputs: Tensors, outputs: Tensors) -> int:
    """The first axis, if input and first output agree on it; else it may be time, or features."""
    given, result = next(iter(inputs.values())), next(iter(outputs.values()))
    return len(given) if given.ndim > 1 and given.shape[:1] == result.shape[:1] else 1


def _simplest_equivalent(
    original: onnx.ModelProto, trials: list[Tensors], expected: list[Tensors]
) -> tuple[onnx.ModelProto, list[str]]:
    try:
        model, _ = onnxsim.simplify(_with_per_channel_opset(original), certify=False)
        comparison = Comparison()
        for actual, wanted in zip(map(open_plain(model), trials), expected, strict=True):
            comparison.add(actual, wanted)
        if comparison.misshapen or comparison.sqnr_db() < MATCH_DB:
            raise Failed("it changed the outputs")
    except Exception as error:
        cause = str(error).strip().partition("\n")[0]
        return original, [f"The graph is not simplified, as onnxsim did not succeed: {cause}."]
    return model, []


def _with_per_channel_opset(model: onnx.ModelProto) -> onnx.ModelProto:
    if any(not each.domain and each.version < PER_CHANNEL_OPSET for each in model.opset_import):
        model = onnx.version_converter.convert_version(model, PER_CHANNEL_OPSET)
        model.ir_version = max(model.ir_version, 7)
    return model


def _name_nodes(graph: onnx.GraphProto) -> None:
    """Tables, profiles and quantizers all refer to nodes by name."""
    taken = {""}
    for number, node in enumerate(graph.node):
        while node.name in taken:
            node.name = f"{node.name or node.op_type}_{number}"
        taken.add(node.name)
