"""TensorFlow's converter with a representative data set, as in its guide to quantization."""

from importlib.metadata import version
from pathlib import Path
from typing import Any

from edgebench.api.session import BaseSession


def build(recipe: str, model: Path, samples: list[Any], folder: Path) -> None:
    import tensorflow as tf

    converter = tf.lite.TFLiteConverter.from_saved_model(
        str(model / "saved_model"), signature_keys=["serving_default"]
    )
    converter.optimizations = [tf.lite.Optimize.DEFAULT]
    converter.representative_dataset = lambda: ([sample] for sample in samples)
    (folder / "model.tflite").write_bytes(converter.convert())


def versions() -> dict[str, str]:
    return {"ai-edge-litert": version("ai-edge-litert")}


class Session(BaseSession):
    def __init__(self, folder: Path, threads: int) -> None:
        from ai_edge_litert.interpreter import Interpreter

        self._interpreter = Interpreter(str(folder / "model.tflite"), num_threads=threads)
        self._interpreter.allocate_tensors()
        self._input = self._interpreter.get_input_details()[0]["index"]
        self._output = self._interpreter.get_output_details()[0]["index"]

    def run(self, inputs: dict[str, Any]) -> dict[str, Any]:
        self._interpreter.set_tensor(self._input, *inputs.values())
        self._interpreter.invoke()
        return {"scores": self._interpreter.get_tensor(self._output)}
