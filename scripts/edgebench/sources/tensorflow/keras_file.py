"""A .keras or .h5 file, loaded by the generation of Keras that wrote it."""

import importlib
import json
import os
import re
import sys
import tempfile
import zipfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import h5py

from edgebench.api.source import About
from edgebench.errors import Failed
from edgebench.graph.shapes import ShapeSettings
from edgebench.user_code import load_name

MISSING_OBJECT = re.compile(
    r"(?:Unknown [\w ]+:|Could not locate (?:class|function)|Could not interpret \w+ function "
    r"identifier:|Could not deserialize (?:class|function)) '?([\w>]+)"
)


def export(
    exported: Path,
    source: Path,
    file: Path,
    name: str | None,
    shape: ShapeSettings,
    custom_objects: Path | None = None,
) -> About:
    suffix, version = _format_and_version(file)
    keras = _keras_2() if version.startswith(("1.", "2.")) else importlib.import_module("keras")
    # Not at the top: TensorFlow settles which Keras is `tf.keras` when it is imported.
    from edgebench.sources.tensorflow.keras_model import export_keras

    objects = _custom_objects(custom_objects, name) if custom_objects and name else {}
    export_keras(_load(keras, file, suffix, objects), exported, source, shape)
    return {}


def _format_and_version(file: Path) -> tuple[str, str]:
    """By content: Keras 2 wrote HDF5 into files named .keras."""
    try:
        if not h5py.is_hdf5(file):
            with zipfile.ZipFile(file) as archive:
                return ".keras", json.loads(archive.read("metadata.json"))["keras_version"]
        with h5py.File(file, "r") as content:
            has_network = "model_config" in content.attrs
            version = content.attrs.get("keras_version", "2.")
    except (OSError, KeyError, zipfile.BadZipFile) as error:
        raise Failed(f"{file} is not a whole Keras file; it may be truncated") from error
    if not has_network:
        raise Failed(
            f"{file} has only weights, and no network; write it with model.save, or name a "
            "file.py:function that builds the model and calls load_weights"
        )
    return ".h5", version.decode() if isinstance(version, bytes) else version


def _keras_2() -> Any:
    """It also stands in for `keras` and `tf.keras`, which the user's layers were written for."""
    os.environ["TF_USE_LEGACY_KERAS"] = "1"
    sys.modules["keras"] = importlib.import_module("tf_keras")
    return sys.modules["keras"]


def _custom_objects(file: Path, name: str) -> dict[str, Any]:
    found = load_name(file, name)
    if callable(found) and not isinstance(found, type):
        found = found()
    if not isinstance(found, Mapping):
        raise Failed(
            f"{file}:{name} must be a mapping such as {{'MyLayer': MyLayer}}, "
            "or a function that returns one"
        )
    return dict(found)


def _load(keras: Any, file: Path, suffix: str, objects: dict[str, Any]) -> Any:
    with tempfile.TemporaryDirectory() as scratch:
        link = Path(scratch, f"model{suffix}")  # Keras goes by the suffix
        link.symlink_to(file.absolute())
        try:
            # Not compiled, so losses and metrics need no custom objects.
            return keras.models.load_model(str(link), objects, compile=False, safe_mode=False)
        except Exception as error:
            if missing := MISSING_OBJECT.search(str(error)):
                raise Failed(
                    f"{file} uses {missing[1]}, which is not part of Keras; set "
                    f"`custom_objects: file.py:name` to a mapping that has {missing[1]!r}"
                ) from error
            if "marshal data" in str(error):
                raise Failed(
                    f"{file} has a Lambda layer with the bytecode of another Python version; "
                    "export a SavedModel with the Python that wrote it"
                ) from error
            raise
