"""Profiles the variants of support.chain.

python -m support.profiled BACKEND FOLDER... runs in that backend's environment, and leaves the
profiler's files in each folder's BACKEND-PRECISION-profile.
"""

import sys
from pathlib import Path

from edgebench.agent.feeds import Feeds
from edgebench.backends.registry import BACKENDS
from support.chain import run_variant

PRECISIONS = ("fp32", "fp16", "int8")
RUNS = 20


def profile_all(name, folders):
    backend = BACKENDS[name]
    for folder in folders:
        inputs = next(Feeds(folder / "inputs/calibration").batches())
        for precision in PRECISIONS:
            artifact = Path(run_variant(backend, precision, folder)["outputs"]).with_name(
                "artifact"
            )
            traces = folder / f"{name}-{precision}-profile"
            traces.mkdir()
            session = backend.runtime.load().Session(artifact, 1)
            session.write_profile(traces, inputs, RUNS)


if __name__ == "__main__":
    profile_all(sys.argv[1], map(Path, sys.argv[2:]))
