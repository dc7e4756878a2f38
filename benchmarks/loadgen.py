"""The 90th percentile of MLPerf LoadGen against that of our own loop, in turns in one process.

python benchmarks/loadgen.py results/MODEL/BACKEND/PRECISION/local/artifact ...
"""

import sys
from pathlib import Path

import numpy as np

from common import PROJECT, Targets

sys.path.insert(0, str(PROJECT / "scripts"))

from edgebench.agent.benchmarking import fresh_process
from edgebench.agent.probe import probe
from edgebench.analysis.intervals import Interval, geometric_mean
from edgebench.devices import wheels
from edgebench.devices.application import ENVIRONMENT, LOADGEN
from race import Entrant

# A tail moves with the machine from second to second, so the turns are many and short.
TURNS, RUNS = 120, 70


def p90_ratio(artifact: Path) -> Interval:
    *_, model, backend, precision, _, _ = artifact.parts
    side = Entrant.of_variant(artifact.parents[4], model, f"{backend}/{precision}").side
    side["path"].append(
        str(wheels.fetch([LOADGEN], ENVIRONMENT, wheels.Platform.of(probe())).folder)
    )
    ratios = []
    with fresh_process(side) as benchmark:
        seconds = RUNS * float(np.median(benchmark.run_for(1))) / 1000
        arguments = {"scenario": "single_stream", "seconds": seconds}
        for _ in range(TURNS):
            theirs = benchmark.call("edgebench.agent.loadgen:measure", arguments)["p90_ms"]
            ratios.append(theirs / np.percentile(benchmark.run_for(seconds), 90))
    return geometric_mean(ratios)


def main(artifacts: list[Path]) -> None:
    targets = Targets()
    for artifact in artifacts:
        ratio = p90_ratio(artifact)
        measured = f"{ratio.value:.3f} ({ratio.low:.3f}–{ratio.high:.3f})"
        what = f"{'/'.join(artifact.parts[-5:-2])}, LoadGen's p90 over ours"
        targets.check(what, measured, "1 ± 0.05", abs(ratio.value - 1) <= 0.05)
    targets.exit()


if __name__ == "__main__":
    main([Path(argument).absolute() for argument in sys.argv[1:]])
