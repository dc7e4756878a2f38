"""A model of Keras 2 or 3 in memory: its inputs and outputs, and what they are called."""

import re
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import tensorflow as tf

from edgebench.api.source import About
from edgebench.errors import Failed
from edgebench.graph.shapes import ShapeSettings
from edgebench.sources.hub_files import download_snapshot, preprocessing
from edgebench.sources.tensorflow.saved_model import Named, distinct, export_serving
from edgebench.user_code import load_function

# Keras 2's, and Keras 3's.
AUTOMATIC_INPUT = r"input_\d+|(input_layer|keras_tensor)(_\d+)?"


def export_function(
    exported: Path, source: Path, file: Path, name: str, shape: ShapeSettings
) -> About:
    """`file.py:function`, which returns a Keras model."""
    model = load_function(file, name)()
    libraries = [sys.modules[each] for each in ("keras", "tf_keras") if each in sys.modules]
    if not any(isinstance(model, library.Model) for library in libraries):
        raise Failed(f"{file}:{name} returned a {type(model).__name__}, not a Keras model")
    export_keras(model, exported, source, shape)
    return {}


def export_hub(
    exported: Path, source: Path, repository: str, revision: str | None, shape: ShapeSettings
) -> About:
    """The timm ResNets on the model hub, loaded by keras-hub so that PyTorch is not needed."""
    import keras_hub  # slow, and no other source needs it

    snapshot = download_snapshot(repository, revision)
    preprocess = preprocessing(snapshot.timm_config)
    model = keras_hub.models.ImageClassifier.from_preset(str(snapshot.folder), preprocessor=None)
    export_keras(model, exported, source, shape | {"size": shape["size"] or preprocess["size"]})
    return {"origin": snapshot.origin, "preprocess": preprocess}


def export_keras(model: Any, exported: Path, source: Path, shape: ShapeSettings) -> None:
    _compute_in_float32(model)
    if getattr(model, "inputs", None):
        structure = _input_structure(model)
        tensors = tf.nest.flatten(structure)
        names = _names("input", structure, [_input_name(model, each) for each in tensors])
        specs = [tf.TensorSpec(tuple(each.shape), each.dtype) for each in tensors]
    elif names := list(shape["shapes"]):
        structure = names[0] if len(names) == 1 else names
        specs = [tf.TensorSpec(None, tf.float32)] * len(names)
    else:
        raise Failed(
            "the Keras model has no known inputs; start it with keras.Input, "
            "or name its inputs and their shapes under `shapes`"
        )

    def call(inputs: Named) -> Named:
        results = model(tf.nest.pack_sequence_as(structure, list(inputs.values())), training=False)
        flat = tf.nest.flatten(results)
        given = [_output_name(each) for each in getattr(model, "outputs", None) or []]
        given = given if len(given) == len(flat) else [None] * len(flat)
        return dict(zip(_names("output", results, given), flat, strict=True))

    export_serving(call, dict(zip(names, specs, strict=True)), exported, source, shape)


def _compute_in_float32(model: Any) -> None:
    """Mixed precision is a setting for training: the weights are FP32 all the same."""
    for layer in model._flatten_layers():
        if layer.dtype_policy.name.startswith("mixed_"):
            if hasattr(layer, "_set_dtype_policy"):  # Keras 2
                layer._set_dtype_policy("float32")
            else:
                layer.dtype_policy = "float32"


def _input_structure(model: Any) -> Any:
    try:
        structure = model.input
    except AttributeError:  # a Sequential of Keras 3
        structure = model.inputs
    return structure if isinstance(structure, Mapping) or len(model.inputs) > 1 else model.inputs[0]


def _names(word: str, structure: Any, given: list[str | None]) -> list[str]:
    """The user's names. Keras' own change with every layer ever built, so those are replaced."""
    if isinstance(structure, Mapping) and len(structure) == len(given):
        return [str(key) for key in sorted(structure)]  # the order in which it is flattened
    numbered = [word] if len(given) == 1 else [f"{word}_{n}" for n in range(len(given))]
    spare = distinct(numbered, taken=filter(None, given))
    return distinct(name or fallback for name, fallback in zip(given, spare, strict=True))


def _input_name(model: Any, tensor: Any) -> str | None:
    name = tensor._keras_history[0].name
    first = model.layers[0]
    is_derived = name == f"{first.name}_input" and _is_automatic(first)  # in a Keras 2 Sequential
    return None if is_derived or re.fullmatch(AUTOMATIC_INPUT, name) else name


def _output_name(tensor: Any) -> str | None:
    layer = tensor._keras_history[0]
    return None if _is_automatic(layer) else layer.name


def _is_automatic(layer: Any) -> bool:
    """Keras names a layer after its class, and Keras 2 an operation after its tf function."""
    stem = re.sub(r"_\d+$|_", "", layer.name)
    return stem in (type(layer).__name__.lower(), "model") or stem.startswith(("tf.", "tfoplayer"))
