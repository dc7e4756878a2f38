"""Builds, runs and profiles variants of support.chain's folders in a backend's own environment.

python -m support.apart REF [FOLDER PRECISION]... is the side that runs there.
"""

import sys
import time
from pathlib import Path

from edgebench.agent.feeds import Feeds
from edgebench.api.plugins import Ref
from edgebench.backends.registry import BACKENDS
from edgebench.files import read_json, write_json
from support import chain

THREADS, RUNS = 2, 20
SETTLING_S, IDLE_S = 0.05, 0.1


class Variant:
    def __init__(self, backend, folder, precision):
        self.backend, self.folder = BACKENDS[backend], folder
        self.work = folder / f"{backend}-{precision}"
        self.found = read_json(self.work / "found.json")

    def profile(self, network):
        reader = self.backend.profile_reader.load()
        return reader.read_profile(self.work / "profiled", self.work / "artifact", network)


def run_apart(backend, variants):
    """`variants` are pairs of a folder and a precision."""
    from support.onnx_cases import python_for, run_python

    words = [word for variant in variants for word in variant]
    run_python(python_for(backend, variants), "-m", __name__, BACKENDS.ref(backend), *words)
    return {(folder.name, each): Variant(backend, folder, each) for folder, each in variants}


def _examine(backend, precision, folder):
    work = folder / f"{backend.name}-{precision}"
    found = chain.outcome_of(backend, precision, folder)
    if found["status"] == "ok" and backend.profile_reader:
        inputs = next(Feeds(folder / "inputs/calibration").batches())
        runtime = backend.runtime.load()
        session = runtime.Session(work / "artifact", THREADS)
        (work / "profiled").mkdir()
        session.write_profile(work / "profiled", inputs, RUNS)
        session.run(inputs)
        time.sleep(SETTLING_S)
        before = time.process_time()
        time.sleep(IDLE_S)
        found["idle_load"] = (time.process_time() - before) / IDLE_S
    write_json(work / "found.json", found)


if __name__ == "__main__":
    ref, *words = sys.argv[1:]
    for folder, precision in zip(words[::2], words[1::2], strict=True):
        _examine(Ref(ref).load(), precision, Path(folder))
