"""Run on the host, in TI's Python. Its tools compile a model while it runs the samples."""

import ctypes
import json
import os
import sys
from pathlib import Path
from typing import Any, Dict

from edgebench.agent.feeds import Feeds
from edgebench.backends.tidl.device.session import VARIABLES

FINISHED = "finished"  # a file, in the working folder


def calibrate(model: str, samples: str, size: int, options: Dict[str, str]) -> None:
    os.environ.update(VARIABLES)
    engine = _open(Path(model), options)
    for inputs in Feeds(Path(samples)).batches(size):
        engine.run(inputs)
    ctypes.CDLL(None).fflush(None)  # what the tools wrote must not depend on a clean exit
    Path(FINISHED).touch()


def _open(model: Path, options: Dict[str, str]) -> Any:
    """That Python need only have the runtime for this model."""
    if model.suffix == ".tflite":
        from edgebench.backends.tidl.device import delegate

        library = Path(options["tidl_tools_path"], delegate.COMPILING)
        return delegate.Engine(model, str(library), options)
    from edgebench.backends.tidl.device import provider

    return provider.Engine(model, provider.COMPILING, options)


if __name__ == "__main__":
    calibrate(**json.loads(Path(sys.argv[1]).read_text(encoding="utf-8")))
