"""The SavedModel that the export left, run by TensorFlow."""

from pathlib import Path

import tensorflow as tf

from edgebench.api.session import BaseSession
from edgebench.api.tensors import Tensors
from edgebench.files import read_json


def versions() -> dict[str, str]:
    return {"TensorFlow": tf.__version__}


class Session(BaseSession):
    def __init__(self, folder: Path, threads: int) -> None:
        self._model = tf.saved_model.load(str(folder / "saved_model"))
        self._names = read_json(folder / "names.json")
        self._plain = {name: plain for plain, name in self._names.items()}

    def run(self, inputs: Tensors) -> Tensors:
        tensors = {self._plain[name]: tf.constant(array) for name, array in inputs.items()}
        outputs = self._model.signatures["serving_default"](**tensors)
        return {self._names[plain]: tensor.numpy() for plain, tensor in outputs.items()}
