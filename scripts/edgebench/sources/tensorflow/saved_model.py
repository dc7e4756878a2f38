"""A SavedModel's folder. Its serving signature gives the names."""

from pathlib import Path
from typing import Any

import tensorflow as tf

from edgebench.errors import Failed
from edgebench.graph.shapes import ShapeSettings
from edgebench.sources.contract import About
from edgebench.sources.tensorflow.serving import Named, export_serving

DEFAULT_SIGNATURE = "serving_default"


def export(exported: Path, source: Path, folder: Path, shape: ShapeSettings) -> About:
    try:
        model = tf.saved_model.load(str(folder))  # its variables live as long as this name
    except (OSError, tf.errors.OpError) as error:
        cause = str(error).strip().partition("\n")[0]
        raise Failed(f"{folder} is not a whole SavedModel: {cause}") from error
    signature = _serving_signature(folder, dict(model.signatures))

    def call(inputs: Named) -> Named:
        return dict(sorted(signature(**inputs).items()))

    inputs = dict(sorted(signature.structured_input_signature[1].items()))
    export_serving(call, inputs, exported, source, shape)
    return {}


def _serving_signature(folder: Path, signatures: dict[str, Any]) -> Any:
    if DEFAULT_SIGNATURE in signatures:
        return signatures[DEFAULT_SIGNATURE]
    if len(signatures) == 1:
        return next(iter(signatures.values()))
    raise Failed(
        f"{folder} has no signature named {DEFAULT_SIGNATURE} "
        f"(it has {', '.join(sorted(signatures)) or 'none at all'}); "
        "save it with `signatures=` set to the function to measure"
    )
