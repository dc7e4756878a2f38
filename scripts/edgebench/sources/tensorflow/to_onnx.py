"""tf2onnx, with its faults mended and its failures made plain."""

import logging
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import onnx
import tf2onnx
from tf2onnx.optimizer.transpose_optimizer import TransposeOptimizer

from edgebench.errors import Unsupported
from edgebench.graph.structure import scopes
from edgebench.sources.tensorflow.operators import register_operators

OPSET = 17


def function_to_onnx(function: Any, signature: list[Any], names: dict[str, str]) -> onnx.ModelProto:
    """`names` has the final name of each input and output, in their final order."""
    model, _ = tf2onnx.convert.from_function(function, signature, opset=OPSET)
    _refuse_unconverted(model)
    outputs = {value.name: value for value in model.graph.output}
    del model.graph.output[:]
    model.graph.output.extend(outputs[name] for name in names if name in outputs)
    for value in [*model.graph.input, *model.graph.output]:
        value.name = names[value.name]
    for node in _all_nodes(model.graph):
        node.input[:] = [names.get(name, name) for name in node.input]
        node.output[:] = [names.get(name, name) for name in node.output]
    return model


def tflite_to_onnx(file: Path) -> onnx.ModelProto:
    # It tries the file in an interpreter only to learn shapes, which this one already has.
    logging.getLogger("tf2onnx.tflite_utils").setLevel(logging.ERROR)
    model, _ = tf2onnx.convert.from_tflite(str(file), opset=OPSET)
    _refuse_unconverted(model)
    return model


def _refuse_unconverted(model: onnx.ModelProto) -> None:
    """tf2onnx only logs these, and writes them into the graph as they were."""
    nodes = _all_nodes(model.graph)
    if left := {node.op_type for node in nodes if not onnx.defs.has(node.op_type, node.domain)}:
        listed = ", ".join(sorted(name.removeprefix("TFL_") for name in left))
        raise Unsupported(f"tf2onnx cannot express this in ONNX: {listed}")


def _all_nodes(graph: onnx.GraphProto) -> Iterator[onnx.NodeProto]:
    return (node for scope in scopes(graph) for node in scope.node)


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
