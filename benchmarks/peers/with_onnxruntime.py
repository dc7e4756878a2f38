"""As in ONNX Runtime's example of static quantization; and with what its docs advise besides."""

import shutil
from pathlib import Path
from typing import Any

import onnxruntime
from onnxruntime import quantization
from onnxruntime.quantization import QuantType

from edgebench.api.session import BaseSession

SETTINGS = {
    "int8": {},
    "int8 per channel": {"per_channel": True, "activation_type": QuantType.QUInt8},
}


class Reader(quantization.CalibrationDataReader):
    def __init__(self, name: str, samples: list[Any]) -> None:
        self._feeds = ({name: sample} for sample in samples)

    def get_next(self) -> dict[str, Any] | None:
        return next(self._feeds, None)


def build(recipe: str, model: Path, samples: list[Any], folder: Path) -> None:
    source, built = model / "model.onnx", folder / "model.onnx"
    if recipe == "fp32":
        shutil.copyfile(source, built)
        return
    prepared = folder / "prepared.onnx"
    quantization.quant_pre_process(source, prepared, skip_symbolic_shape=True)
    reader = Reader(onnxruntime.InferenceSession(source).get_inputs()[0].name, samples)
    quantization.quantize_static(prepared, built, reader, **SETTINGS[recipe])


def versions() -> dict[str, str]:
    return {"onnxruntime": onnxruntime.__version__}


class Session(BaseSession):
    def __init__(self, folder: Path, threads: int) -> None:
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = threads
        self._session = onnxruntime.InferenceSession(folder / "model.onnx", options)

    def run(self, inputs: dict[str, Any]) -> dict[str, Any]:
        return {"scores": self._session.run(None, inputs)[0]}
