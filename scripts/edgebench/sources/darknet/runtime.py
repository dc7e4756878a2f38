"""The cfg and weights that the export left, run by OpenCV's Darknet reader.

Darknet itself has no wheel. OpenCV shares no code with it, or with the export.
"""

from pathlib import Path

import cv2

from edgebench.api.session import BaseSession
from edgebench.api.tensors import Tensors
from edgebench.files import read_json


def versions() -> dict[str, str]:
    return {"OpenCV": cv2.__version__}


class Session(BaseSession):
    def __init__(self, folder: Path, threads: int) -> None:
        cv2.setNumThreads(threads)
        self._net = cv2.dnn.readNetFromDarknet(
            str(folder / "model.cfg"), str(folder / "model.weights")
        )
        self._net.enableWinograd(False)  # it costs precision
        self._names = list(read_json(folder / "source.json")["heads"])
        # Each yolo layer starts by moving its input's channels last.
        self._layers = [name for name in self._net.getLayerNames() if name.startswith("permute_")]

    def run(self, inputs: Tensors) -> Tensors:
        (image,) = inputs.values()
        self._net.setInput(image)
        results = zip(self._names, self._net.forward(self._layers), strict=True)
        return {name: result.transpose(0, 3, 1, 2).copy() for name, result in results}
