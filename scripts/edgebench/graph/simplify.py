"""The `simplify` stage: fix the shapes, run onnxsim, and check that the outputs are unchanged."""

import tempfile
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import onnx

from edgebench.api.interface import Interface, OutputSpec
from edgebench.api.tensors import Tensors
from edgebench.errors import Failed
from edgebench.files import sha256_of_all, weights_file, write_json
from edgebench.graph import storage
from edgebench.graph.branches import inline_decided_branches
from edgebench.graph.decompositions import settle_pool_lengths
from edgebench.graph.interface import describe_interface, is_quantized, keypoint_values
from edgebench.graph.macs import write_operations
from edgebench.graph.passes import PLAIN_PRODUCTS, fold_pads_into_pools, store_weights_as_integers
from edgebench.graph.rewriter import rewrite_nodes
from edgebench.graph.shapes import SPATIAL_AXES, DynamicShape, ShapeSettings, image_layout
from edgebench.graph.structure import scopes, turn_constants_into_weights
from edgebench.graph.tensors import describe
from edgebench.graph.tidy import tidy
from edgebench.graph.trials import (
    Example,
    Trials,
    require_free_batch,
    require_known_opset,
    run_trials,
    simplest_equivalent,
)

# What Ultralytics' own loader needs, and the credit.
KEPT = ("names", "task", "stride", "imgsz", "batch", "channels", "kpt_shape", "author", "license")


class _Tidied(NamedTuple):
    file: Path
    model: onnx.ModelProto
    declared: dict[str, DynamicShape]  # the outputs' shapes in the source
    notes: list[str]


def simplify(
    exported: Path,
    simplified: Path,
    ops: Path,
    interface: Path,
    shape: ShapeSettings,
    constants: dict[str, Any] | None = None,
    example: Example | None = None,
    remarks: Sequence[str] = (),
) -> None:
    with tempfile.TemporaryDirectory(dir=simplified.parent) as folder:
        scratch = Path(folder)

        def tidied(name: str, shape: ShapeSettings) -> _Tidied:
            model, notes = tidy(storage.load_structure(exported), shape, constants or {})
            declared = _forget_output_lengths(model.graph)
            storage.save(model, scratch / name, weights_in=exported.parent)
            return _Tidied(scratch / name, model, declared, notes)

        first = tidied("tidy.onnx", shape)
        trials = _try(first, partial(tidied, "one.onnx"), shape, example)
        model, declared, notes = first[1:]
        del first  # which holds the weights
        keypoints = keypoint_values(model)
        inline_decided_branches(scratch / "tidy.onnx", trials[0][0])
        best, faults = simplest_equivalent(scratch / "tidy.onnx", trials, is_quantized(model.graph))
        model = storage.load_structure(best)
        turn_constants_into_weights(model.graph)  # both rewrites may add some
        fold_pads_into_pools(model.graph, weights_in=scratch)
        settle_pool_lengths(model, weights_in=scratch)
        rewrite_nodes(model, scratch, PLAIN_PRODUCTS)
        store_weights_as_integers(model, weights_in=scratch)
        _name_nodes(model.graph)
        _drop_private_metadata(model)
        signature = describe_interface(model, [outputs for _, outputs in trials], declared)
        _declare_outputs(model.graph, signature["outputs"])
        storage.save(model, simplified, weights_in=scratch)
    macs = write_operations(model, ops)
    batch = shape["batch"] or _batch_size(*trials[0])
    described: Interface = {
        **signature,
        "batch": batch,
        "macs": None if macs is None else macs // batch,
        "notes": [*remarks, *notes, *faults],
        "keypoint_values": keypoints,
        "sha256": sha256_of_all([simplified, weights_file(simplified)]),
    }
    write_json(interface, described)


def _drop_private_metadata(model: onnx.ModelProto) -> None:
    kept = {each.key: each.value for each in model.metadata_props if each.key in KEPT}
    parts = [model, *model.functions, *(node for each in model.functions for node in each.node)]
    for graph in scopes(model.graph):
        parts += [graph, *graph.node, *graph.input, *graph.output]
        parts += [*graph.value_info, *graph.initializer]
    for part in parts:
        part.ClearField("doc_string")
        part.ClearField("metadata_props")
    onnx.helper.set_model_props(model, kept)


def _forget_output_lengths(graph: onnx.GraphProto) -> dict[str, DynamicShape]:
    """Returns them. Exporters often declare the lengths that they saw while tracing."""
    declared = {}
    for value in graph.output:
        axes = value.type.tensor_type.shape.dim
        declared[value.name] = [axis.dim_value or None for axis in axes]
        for axis in axes:
            axis.Clear()
    return declared


def _declare_outputs(graph: onnx.GraphProto, outputs: dict[str, OutputSpec]) -> None:
    for value in graph.output:
        output = outputs[value.name]
        element = onnx.helper.np_dtype_to_tensor_dtype(np.dtype(output["dtype"]))
        value.type.CopyFrom(onnx.helper.make_tensor_type_proto(element, output["shape"]))


def _try(
    graph: _Tidied,
    tidied: Callable[[ShapeSettings], _Tidied],
    shape: ShapeSettings,
    example: Example | None,
) -> Trials:
    first = describe(graph.model.graph.input[0]).shape
    batch = shape["batch"] or (image_layout(first, shape["layout"]) and first[0]) or 1

    def run_one() -> Trials:
        shapes = {
            name: [1, *each[1:]] if each[:1] == [batch] else each
            for name, each in shape["shapes"].items()
        }
        one = tidied(shape | {"batch": 1, "shapes": shapes})
        return run_trials(one.file, one.model.graph)

    try:
        trials = run_trials(graph.file, graph.model.graph, example, batch)
    except Failed:
        require_known_opset(graph.model)
        require_free_batch(batch, None, graph.declared, run_one)
        raise
    require_free_batch(batch, trials[0][1], graph.declared, run_one)
    return trials


def _batch_size(inputs: Tensors, outputs: Tensors) -> int:
    """The first axis, of images or if the first output has it too; else it may be time."""
    given, result = next(iter(inputs.values())), next(iter(outputs.values()))
    are_images = any(image_layout(list(given.shape), layout) for layout in SPATIAL_AXES)
    is_shared = given.ndim > 1 and given.shape[:1] == result.shape[:1]
    return len(given) if are_images or is_shared else 1


def _name_nodes(graph: onnx.GraphProto) -> None:
    """Tables, profiles and quantizers all refer to nodes by name."""
    taken = {""}
    for number, node in enumerate(graph.node):
        while node.name in taken:
            node.name = f"{node.name or node.op_type}_{number}"
        taken.add(node.name)
