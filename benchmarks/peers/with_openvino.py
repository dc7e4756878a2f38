"""OpenVINO with its defaults, which take BF16 where the CPU has it; and NNCF's basic flow."""

from pathlib import Path
from typing import Any

import openvino

from edgebench.api.session import BaseSession


def build(recipe: str, model: Path, samples: list[Any], folder: Path) -> None:
    network = openvino.Core().read_model(model / "model.onnx")
    if recipe == "int8":
        import nncf

        network = nncf.quantize(network, nncf.Dataset(samples), subset_size=len(samples))
    openvino.save_model(network, folder / "model.xml", compress_to_fp16=False)


def versions() -> dict[str, str]:
    return {"openvino": openvino.__version__}


class Session(BaseSession):
    def __init__(self, folder: Path, threads: int) -> None:
        settings = {"PERFORMANCE_HINT": "LATENCY", "INFERENCE_NUM_THREADS": threads}
        settings["ENABLE_HYPER_THREADING"] = "YES"  # or it may take fewer threads than the others
        self._model = openvino.Core().compile_model(folder / "model.xml", "CPU", settings)

    def run(self, inputs: dict[str, Any]) -> dict[str, Any]:
        return {"scores": self._model(inputs)[0]}
