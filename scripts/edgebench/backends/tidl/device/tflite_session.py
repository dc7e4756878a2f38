"""The device side of TIDL, for a .tflite source."""

from pathlib import Path
from typing import Dict, Optional

from edgebench.backends.tidl.device import delegate
from edgebench.backends.tidl.device.session import AcceleratedSession

delegate.require()  # here, so that `./run doctor` finds it


def versions() -> Dict[str, str]:
    return {"tflite-runtime": delegate.VERSION}


class Session(AcceleratedSession):
    def _open(self, options: Dict[str, str], traces: Optional[Path]) -> delegate.Engine:
        model = self._folder / "model.tflite"
        return delegate.Engine(model, delegate.RUNNING, options, self._threads)
