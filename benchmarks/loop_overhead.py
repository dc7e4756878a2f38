"""The runner's loop against a bare loop over the toolchain's own calls, in turns in one process.

python benchmarks/loop_overhead.py results/MODEL/BACKEND/PRECISION/DEVICE/artifact ...
"""

import importlib
import subprocess
import sys
import time
from collections.abc import Callable
from itertools import repeat
from pathlib import Path
from statistics import median
from typing import Any

from common import PROJECT, Targets

sys.path.insert(0, str(PROJECT / "scripts"))

from edgebench.engine import environments
from edgebench.files import read_json

SECONDS = 15
RUNS_A_TURN = 5


def bare_call(backend: str, session: Any, inputs: dict[str, Any]) -> Callable[[], object]:
    """Inputs handed over to outputs readable, on the object that the runner's session holds."""
    if backend == "onnxruntime":
        inference = session._session
        return lambda: inference.run(None, inputs)
    (array,) = inputs.values()
    if backend == "litert":
        interpreter = session._interpreter
        source = interpreter.get_input_details()[0]["index"]
        result = interpreter.get_output_details()[0]["index"]

        def invoke() -> object:
            interpreter.set_tensor(source, array)
            interpreter.invoke()
            return interpreter.get_tensor(result)

        return invoke
    import numpy as np

    main, (buffer,), (argument,) = session._main, session._inputs.values(), session._arguments

    def call() -> object:
        buffer[...] = array
        return np.from_dlpack(main(argument))

    return call


def time_ratio(artifact: Path) -> float:
    """Runs in the backend's environment."""
    from edgebench.agent import feeds, loop, system

    runtime = read_json(artifact / "manifest.json")["runtime"]
    session = importlib.import_module(runtime).Session(artifact, system.usable_cores())
    model = artifact.parents[3]
    inputs = next(feeds.Feeds(model.parent / "_work/models" / model.name / "inputs/test").batches())
    bare = bare_call(runtime.split(".")[-2], session, inputs)
    loop.warm_up(session.run, repeat(inputs))
    ratios, deadline = [], time.monotonic() + SECONDS
    while time.monotonic() < deadline:
        ours = median(loop.time_runs(session.run, repeat(inputs), SECONDS, RUNS_A_TURN))
        theirs = []
        for _ in range(RUNS_A_TURN):
            start = time.perf_counter()
            bare()
            theirs.append((time.perf_counter() - start) * 1000)
        ratios.append(ours / median(theirs))
    return median(ratios)


def main(artifacts: list[Path]) -> None:
    targets = Targets()
    for artifact in artifacts:
        python = environments.python(read_json(artifact / "manifest.json")["environment"])
        ratio = float(subprocess.check_output([python, __file__, "--measure", str(artifact)]))
        variant = "/".join(artifact.parts[-5:-2])
        targets.check(
            f"{variant}, runner over bare", f"{ratio:.3f}", "1 ± 0.02", abs(ratio - 1) <= 0.02
        )
    targets.exit()


if __name__ == "__main__":
    if sys.argv[1] == "--measure":
        print(time_ratio(Path(sys.argv[2])))
    else:
        main([Path(argument).absolute() for argument in sys.argv[1:]])
