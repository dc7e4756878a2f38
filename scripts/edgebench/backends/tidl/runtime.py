"""The device side of TIDL, in ONNX Runtime."""

from pathlib import Path
from typing import Dict, Optional

from edgebench.backends.tidl.device import provider
from edgebench.backends.tidl.device.session import AcceleratedSession

provider.require(provider.RUNNING)  # here, so that `./run doctor` finds it


def versions() -> Dict[str, str]:
    return {"onnxruntime": provider.VERSION}


class Session(AcceleratedSession):
    def _open(self, options: Dict[str, str], traces: Optional[Path]) -> provider.Engine:
        model, optimize = self._folder / "model.onnx", self._settings["optimize"]
        return provider.Engine(model, provider.RUNNING, options, self._threads, optimize, traces)
