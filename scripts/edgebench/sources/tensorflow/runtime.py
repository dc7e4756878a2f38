"""The SavedModel that the export left, run by TensorFlow."""

from pathlib import Path

import tensorflow as tf

from edgebench.runner.feeds import Tensors


def versions() -> dict[str, str]:
    return {"TensorFlow": tf.__version__}


class Session:
    def __init__(self, folder: Path, threads: int) -> None:
        self._model = tf.saved_model.load(str(folder / "saved_model"))

    def run(self, inputs: Tensors) -> Tensors:
        tensors = {name: tf.constant(array) for name, array in inputs.items()}
        outputs = self._model.signatures["serving_default"](**tensors)
        return {name: tensor.numpy() for name, tensor in outputs.items()}
