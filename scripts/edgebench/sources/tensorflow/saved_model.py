"""A SavedModel's folder. Its serving signature gives the names."""

from pathlib import Path
from typing import Any

import tensorflow as tf

from edgebench.api.source import About
from edgebench.errors import Failed
from edgebench.graph.shapes import ShapeSettings
from edgebench.sources.tensorflow.serving import Named, export_serving

DEFAULT_SIGNATURE = "serving_default"


def export(exported: Path, source: Path, folder: Path, shape: ShapeSettings) -> About:
    try:
        model = tf.saved_model.load(str(folder))  # its variables live as long as this name
    except (OSError, tf.errors.OpError) as error:
        cause = str(error).strip().partition("\n")[0]
        raise Failed(f"{folder} is not a whole SavedModel: {cause}") from error
    key = _serving_key(folder, list(model.signatures))
    signature = model.signatures[key]
    inputs = dict(sorted(signature.structured_input_signature[1].items()))
    if any(operation.type == "VariableV2" for operation in signature.graph.get_operations()):
        signature = _frozen_in_a_session(folder, key)

    def call(inputs: Named) -> Named:
        return dict(sorted(signature(**inputs).items()))

    export_serving(call, inputs, exported, source, shape)
    return {}


def _serving_key(folder: Path, signatures: list[str]) -> str:
    if DEFAULT_SIGNATURE in signatures:
        return DEFAULT_SIGNATURE
    if len(signatures) == 1:
        return signatures[0]
    raise Failed(
        f"{folder} has no signature named {DEFAULT_SIGNATURE} "
        f"(it has {', '.join(sorted(signatures)) or 'none at all'}); "
        "save it with `signatures=` set to the function to measure"
    )


def _frozen_in_a_session(folder: Path, key: str) -> Any:
    """Only a session can read the reference variables of TensorFlow 1."""
    v1 = tf.compat.v1
    with v1.Session(graph=tf.Graph()) as session:
        saved = v1.saved_model.load(session, [tf.saved_model.SERVING], str(folder))
        inputs, outputs = saved.signature_def[key].inputs, saved.signature_def[key].outputs
        ends = [tensor.name.partition(":")[0] for tensor in [*inputs.values(), *outputs.values()]]
        graph = v1.graph_util.convert_variables_to_constants(session, session.graph_def, ends)

    def call(**tensors: Any) -> Named:
        fed = {inputs[name].name: tensor for name, tensor in tensors.items()}
        results = tf.import_graph_def(graph, fed, [tensor.name for tensor in outputs.values()])
        return dict(zip(outputs, results, strict=True))

    return call
