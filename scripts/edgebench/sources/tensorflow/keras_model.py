"""A Keras model in memory becomes ONNX, and a SavedModel for the backends that take Keras."""

from pathlib import Path
from typing import Any

import keras
import tensorflow as tf
import tf2onnx
from tf2onnx.optimizer.transpose_optimizer import TransposeOptimizer

from edgebench.errors import Failed
from edgebench.graph.shapes import ShapeSettings, fix_shapes

OPSET = 17


def export_keras(model: Any, exported: Path, source: Path, shape: ShapeSettings) -> None:
    if not getattr(model, "inputs", None):
        raise Failed("the Keras model has no known inputs; start it with keras.Input")
    inputs = _numbered("input", model.inputs)
    shapes = fix_shapes({name: list(each.shape) for name, each in inputs.items()}, shape)
    signature = [tf.TensorSpec(shapes[name], each.dtype, name) for name, each in inputs.items()]

    def serve(*tensors: Any) -> dict[str, Any]:
        arranged = keras.tree.pack_sequence_as(_input_structure(model), tensors)
        return _numbered("output", keras.tree.flatten(model(arranged, training=False)))

    archive = keras.export.ExportArchive()
    archive.track(model)
    archive.add_endpoint("serving_default", serve, input_signature=signature)
    archive.write_out(str(source / "saved_model"), verbose=False)

    _mend_transpose_optimizer()
    function = tf.function(serve, input_signature=signature)
    tf2onnx.convert.from_function(function, signature, opset=OPSET, output_path=str(exported))


def _numbered(word: str, tensors: list[Any]) -> dict[str, Any]:
    """Names that both converters leave alone. Keras' own change with every layer ever built."""
    if len(tensors) == 1:
        return {word: tensors[0]}
    return {f"{word}_{number}": tensor for number, tensor in enumerate(tensors)}


def _input_structure(model: Any) -> Any:
    return model.inputs[0] if len(model.inputs) == 1 else model.input


def _mend_transpose_optimizer() -> None:
    """tf2onnx 1.17 gives up on a scalar added to a convolution, as in MobileNetV3's hard swish,
    and then leaves a pair of transposes around every convolution of the network."""
    add_handler = TransposeOptimizer._add_handler

    def with_scalars(self: Any, transpose: Any, node: Any) -> Any:
        addend = node.inputs[1]
        if addend.is_const() and addend.get_tensor_value(as_list=False).ndim == 0:
            return self._handle_node_having_branches(transpose, node)
        return add_handler(self, transpose, node)

    TransposeOptimizer._add_handler = with_scalars
