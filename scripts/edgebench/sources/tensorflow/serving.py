"""A TensorFlow computation at fixed shapes becomes ONNX, and a SavedModel for LiteRT.

TensorFlow and its converters each rewrite a name with a capital, a space or a `/`. So they only
see plain names, and names.json beside the SavedModel gives the real one of each.
"""

from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

import onnx
import tensorflow as tf

from edgebench.errors import Failed, Unsupported
from edgebench.files import write_json
from edgebench.graph.shapes import ShapeSettings, fix_shapes
from edgebench.sources.tensorflow.to_onnx import function_to_onnx

Named = dict[str, Any]


def export_serving(
    call: Callable[[Named], Named],
    inputs: dict[str, tf.TensorSpec],
    exported: Path,
    source: Path,
    shape: ShapeSettings,
) -> None:
    _refuse_text(inputs)
    shapes = fix_shapes({name: _axes(name, each, shape) for name, each in inputs.items()}, shape)
    names = _plain("input", inputs)
    signature = [
        tf.TensorSpec(shapes[name], inputs[name].dtype, key) for key, name in names.items()
    ]

    def serve(*tensors: Any) -> Named:
        outputs = call(dict(zip(inputs, tensors, strict=True)))
        _refuse_text(outputs)
        plain = _plain("output", outputs)
        names.update(zip(plain, distinct(outputs, taken=inputs), strict=True))
        return dict(zip(plain, outputs.values(), strict=True))

    traced = tf.function(serve, input_signature=signature).get_concrete_function()
    holder = tf.Module()
    holder.weights = _variables(traced)
    tf.saved_model.save(holder, str(source / "saved_model"), signatures=traced)
    write_json(source / "names.json", names)
    onnx.save(function_to_onnx(traced, list(names.values())), exported)


def distinct(names: Iterable[str], taken: Iterable[str] = ()) -> list[str]:
    """A name that has come before gets a number."""
    used, result = set(taken), []
    for name in names:
        candidate, number = name, 0
        while candidate in used:
            candidate = f"{name}_{(number := number + 1)}"
        used.add(candidate)
        result.append(candidate)
    return result


def _plain(word: str, names: Iterable[str]) -> dict[str, str]:
    """TensorFlow sorts these as text, so the numbers are padded."""
    return {f"edgebench_{word}_{number:04}": name for number, name in enumerate(names)}


def _axes(name: str, spec: tf.TensorSpec, shape: ShapeSettings) -> list[int | None]:
    if spec.shape.rank is not None:
        return spec.shape.as_list()
    if name not in shape["shapes"]:
        raise Failed(f"input {name!r} has no known rank; give its whole shape under `shapes`")
    return [None] * len(shape["shapes"][name])


def _refuse_text(tensors: Named) -> None:
    for name, tensor in tensors.items():
        if tensor.dtype == tf.string:
            raise Unsupported(f"{name!r} holds strings; save the model from and to its numbers")


def _variables(traced: Any) -> list[Any]:
    handles = {id(variable.handle) for variable in traced.variables}
    for captured in traced.captured_inputs:
        if captured.dtype == tf.resource and id(captured) not in handles:
            raise Unsupported("the model has a lookup table; save it without that preprocessing")
    return list(traced.variables)
