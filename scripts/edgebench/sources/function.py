"""`file.py:function`, which returns a Keras model."""

import runpy
import sys
from pathlib import Path

import keras

from edgebench.errors import Failed
from edgebench.files import write_json
from edgebench.graph.shapes import ShapeSettings
from edgebench.sources.keras_model import export_keras


def export(
    exported: Path, source: Path, file: str, name: str, origin: str, shape: ShapeSettings
) -> None:
    sys.dont_write_bytecode = True  # leave no __pycache__ among the user's files
    sys.path.append(str(Path(file).parent))
    function = runpy.run_path(file).get(name)
    if not callable(function):
        raise Failed(f"{file} has no function {name}")
    model = function()
    if not isinstance(model, keras.Model):
        raise Failed(f"{origin} returned a {type(model).__name__}, not a Keras model")
    export_keras(model, exported, source, shape)
    write_json(source / "source.json", {"origin": origin, "preprocess": {}})
