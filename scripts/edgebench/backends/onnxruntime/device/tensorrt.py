"""Runs an artifact with the TensorRT provider. It does not import with a build that lacks it."""

import tempfile
from pathlib import Path
from typing import Any

from edgebench.backends.onnxruntime import runtime
from edgebench.backends.onnxruntime.device import cuda
from edgebench.backends.onnxruntime.device.providers import TENSORRT, open_on_gpu, require_built_in

require_built_in(TENSORRT)

versions = runtime.versions


class Session(cuda.Session):
    def _open_profiled(self, folder: Path) -> Any:
        """Leaves no graph: one with engines in it cannot be saved."""
        return self._open(runtime.profiling(folder))

    def _create(self, options: Any) -> Any:
        # The provider writes to its cache, and an artifact must stay as it is. The folder goes
        # at once, because a worker ends by being killed; the provider does without it afterwards.
        with tempfile.TemporaryDirectory() as cache:
            for engine in self._folder.absolute().glob(f"{TENSORRT}_*"):
                Path(cache, engine.name).symlink_to(engine)
            return open_on_gpu(self._folder, options, Path(cache))
