"""The `simplify` stage: fix the shapes, run onnxsim, and check that the outputs are unchanged."""

from pathlib import Path
from typing import Any

import numpy as np
import onnx
import onnxsim

from edgebench.errors import Failed
from edgebench.evaluate.comparison import MATCH_DB, Comparison
from edgebench.files import write_json
from edgebench.graph.operations import write_operations
from edgebench.graph.session import open_plain
from edgebench.graph.shapes import Size, fix_shape
from edgebench.graph.tensors import describe, random_tensor
from edgebench.runner.feeds import Tensors

PER_CHANNEL_OPSET = 13  # the first whose DequantizeLinear has an axis
CHECKED_BATCHES = 2


def simplify(
    exported: Path,
    simplified: Path,
    ops: Path,
    interface: Path,
    batch: int | None,
    shapes: dict[str, list[int]],
    size: Size,
    layout: str | None,
) -> None:
    original = onnx.load(exported)
    _drop_weights_from_inputs(original)
    inputs = _fix_inputs(original.graph, batch, shapes, size, layout)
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
    first_shape = next(iter(inputs.values()))["shape"]
    batch = first_shape[0] if len(first_shape) > 1 else 1
    outputs = {
        name: {"dtype": array.dtype.name, "shape": list(array.shape)}
        for name, array in expected[0].items()
    }
    write_json(
        interface,
        {
            "inputs": inputs,
            "outputs": outputs,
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


def _fix_inputs(
    graph: onnx.GraphProto,
    batch: int | None,
    shapes: dict[str, list[int]],
    size: Size,
    layout: str | None,
) -> dict[str, dict[str, Any]]:
    names = [value.name for value in graph.input]
    if not names:
        raise Failed("the model has no inputs")
    for unknown in shapes.keys() - set(names):
        raise Failed(f"`shapes` names {unknown!r}, but the inputs are {', '.join(names)}")
    inputs = {}
    for value in graph.input:
        dtype, declared = describe(value)
        stated = shapes.get(value.name)
        if stated and not _fits(stated, declared):
            raise Failed(f"`shapes` gives {stated} for {value.name!r}, whose shape is {declared}")
        shape = fix_shape(value.name, list(stated or declared), batch, size, layout)
        for axis, length in zip(value.type.tensor_type.shape.dim, shape, strict=True):
            axis.dim_value = length
        inputs[value.name] = {"dtype": dtype, "shape": shape}
    del graph.value_info[:]  # inferred for the old shapes
    return inputs


def _fits(stated: list[int], declared: list[int | None]) -> bool:
    pairs = zip(stated, declared, strict=False)
    return len(stated) == len(declared) and all(fixed in (None, given) for given, fixed in pairs)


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
