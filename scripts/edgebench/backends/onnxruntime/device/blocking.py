"""Profiles in a process whose CUDA launches block. Else a kernel's time is that of its launch.

CUDA reads the variable once, as it starts, so it is too late for the process that asks.
"""

import importlib
import os
import pickle
import subprocess
import sys
from pathlib import Path

from edgebench.api.tensors import Tensors
from edgebench.backends.onnxruntime.device import causes
from edgebench.errors import failure


def write_profile(
    runtime: str, artifact: Path, threads: int, folder: Path, inputs: Tensors, runs: int
) -> None:
    child = subprocess.Popen(
        [sys.executable, "-m", __name__],
        stdin=subprocess.PIPE,
        stderr=subprocess.PIPE,
        env=dict(os.environ, CUDA_LAUNCH_BLOCKING="1"),
    )
    order = pickle.dumps((runtime, artifact, threads, folder, inputs, runs))
    said = child.communicate(order)[1].decode(errors="replace")
    sys.stderr.write(said)
    if child.returncode:
        cause = causes.find(said)
        raise failure(
            f"the profiling process ended with status {child.returncode}: {cause}",
            transient=causes.is_transient(cause),
        )


def _main() -> None:
    runtime, artifact, threads, *request = pickle.load(sys.stdin.buffer)
    importlib.import_module(runtime).Session(artifact, threads).end_with_profile(*request)


if __name__ == "__main__":
    _main()
