"""`file.py:function`, which returns a Keras model."""

import sys
from pathlib import Path

from edgebench.api.source import About
from edgebench.errors import Failed
from edgebench.graph.shapes import ShapeSettings
from edgebench.sources.tensorflow.keras_model import export_keras
from edgebench.user_code import load_function


def export(exported: Path, source: Path, file: Path, name: str, shape: ShapeSettings) -> About:
    model = load_function(file, name)()
    libraries = [sys.modules[each] for each in ("keras", "tf_keras") if each in sys.modules]
    if not any(isinstance(model, library.Model) for library in libraries):
        raise Failed(f"{file}:{name} returned a {type(model).__name__}, not a Keras model")
    export_keras(model, exported, source, shape)
    return {}
