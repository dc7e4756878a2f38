"""tf2onnx, with its faults mended and its failures made plain."""

import logging
from pathlib import Path
from typing import Any

import onnx
import tf2onnx
from tensorflow.python.framework.convert_to_constants import convert_variables_to_constants_v2
from tf2onnx.optimizer.transpose_optimizer import TransposeOptimizer

from edgebench.errors import Unsupported
from edgebench.graph.structure import scopes
from edgebench.sources.tensorflow.operators import register_operators

OPSET = 17


def function_to_onnx(traced: Any, names: list[str]) -> onnx.ModelProto:
    """`names` are for the concrete function's inputs, then for its outputs.

    tf2onnx's from_function takes a captured tensor, such as a Normalization's mean, for an input.
    """
    frozen = convert_variables_to_constants_v2(
        traced, lower_control_flow=False, aggressive_inlining=True
    )
    sources, results = (
        [tensor.name for tensor in side] for side in (frozen.inputs, frozen.outputs)
    )
    graph = frozen.graph.as_graph_def(add_shapes=True)
    _allow_inlining(graph)
    model, _ = tf2onnx.convert.from_graph_def(
        graph,
        input_names=sources,
        output_names=results,
        opset=OPSET,
        tensors_to_rename=dict(zip(sources + results, names, strict=True)),
    )
    _refuse_unconverted(model)
    return model


def tflite_to_onnx(file: Path) -> onnx.ModelProto:
    # It tries the file in an interpreter only to learn shapes, which this one already has.
    logging.getLogger("tf2onnx.tflite_utils").setLevel(logging.ERROR)
    model, _ = tf2onnx.convert.from_tflite(str(file), opset=OPSET)
    _refuse_unconverted(model)
    return model


def _allow_inlining(graph: Any) -> None:
    """Keras puts a grouped convolution in a function for XLA, which tf2onnx leaves as a call."""
    functions = graph.library.function
    for each in [*graph.node, *functions, *(node for f in functions for node in f.node_def)]:
        for attribute in {"_XlaMustCompile", "_noinline"}.intersection(each.attr):
            del each.attr[attribute]


def _refuse_unconverted(model: onnx.ModelProto) -> None:
    """tf2onnx only logs these, and writes them into the graph as they were."""
    nodes = [node for scope in scopes(model.graph) for node in scope.node]
    if left := {node.op_type for node in nodes if not onnx.defs.has(node.op_type, node.domain)}:
        listed = ", ".join(sorted(name.removeprefix("TFL_") for name in left))
        raise Unsupported(f"tf2onnx cannot express this in ONNX: {listed}")


def _mend_transpose_optimizer() -> None:
    """tf2onnx 1.17 gives up at MobileNetV3's hard swish, whether that is one operator or starts
    with a scalar added to a convolution, and then leaves transposes around every convolution."""
    initialize, add = TransposeOptimizer._initialize_handlers, TransposeOptimizer._add_handler

    def initialize_with_hard_swish(self: Any) -> None:
        initialize(self)
        self._handler_map["HardSwish"] = self._simple_through_handler

    def add_with_scalars(self: Any, transpose: Any, node: Any) -> Any:
        addend = node.inputs[1]
        if addend.is_const() and addend.get_tensor_value(as_list=False).ndim == 0:
            return self._handle_node_having_branches(transpose, node)
        return add(self, transpose, node)

    TransposeOptimizer._initialize_handlers = initialize_with_hard_swish
    TransposeOptimizer._add_handler = add_with_scalars


_mend_transpose_optimizer()
register_operators()
