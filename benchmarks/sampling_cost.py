"""What reading the sensors costs: one worker on every core, sampled and not in turns.

python benchmarks/sampling_cost.py results/MODEL/BACKEND/PRECISION/DEVICE/artifact [PAIRS]
"""

import os
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from itertools import chain
from pathlib import Path
from statistics import fmean, median
from typing import Any

from common import PROJECT, Targets

sys.path.insert(0, str(PROJECT / "scripts"))
sys.path.insert(0, str(PROJECT / "tests"))

from edgebench.agent.benchmarking import BenchmarkProcess, fresh_process
from edgebench.agent.sensors.sampler import Sampler
from edgebench.analysis.intervals import geometric_mean
from edgebench.engine import environments
from edgebench.files import read_json
from support.sensor_files import SensorFiles

PAIRS = 30
TURN_S = 2.0
TARGET = 0.01
WIDEST = 0.02  # a ratio that is less certain than this shows nothing
# A median would hide the few runs that a reading interrupts.
AVERAGES: dict[str, Callable[[list[float]], float]] = {"median": median, "mean": fmean}
ORIN_LINE = (
    "RAM 17953/62841MB (lfb 9x4MB) CPU [7%@1728,31%@1036,7%@1036,42%@1036] GR3D_FREQ 39%@[305,0] "
    "cpu@43.9C gpu@40.1C VDD_GPU_SOC 2798mW/2798mW VDD_CPU_CV 799mW/799mW VIN_SYS_5V0 3315mW/3315mW"
)


def setups(folder: Path) -> Iterator[tuple[str, dict[str, Any]]]:
    yield "this machine's sensors", {}
    board = SensorFiles(folder)
    board.policy()
    board.gpu()
    board.zones({f"{part}-thermal": 45 for part in ("cpu", "gpu", "soc0", "soc1", "soc2", "tj")})
    board.cooling({"cpufreq-cpu0": 0, "devfreq-17000000.gpu": 0, "pwm-fan": 1})
    board.ina3221(0, {"VDD_GPU_SOC": 2.8, "VDD_CPU_CV": 0.8, "VIN_SYS_5V0": 3.3})
    board.tegrastats(ORIN_LINE, pause_s=0.25)
    board.write("meter", watts=4.5)
    os.environ["EDGEBENCH_BOARD_ROOT"] = str(folder)
    os.environ["PATH"] = f"{folder / 'bin'}:{os.environ['PATH']}"
    yield "a made-up sysfs", {}
    yield "that and a fake tegrastats", {"board": "jetson"}
    yield (
        "that sysfs and a power_command that exits",
        {"power_command": f"cat {folder}/meter/watts"},
    )
    stream = "while echo 4.5; do sleep 0.5; done"
    yield "that sysfs and a power_command that goes on", {"power_command": stream}


def turn(benchmark: BenchmarkProcess) -> list[float]:
    first, deadline = len(benchmark.blocks_ms), time.monotonic() + TURN_S
    while time.monotonic() < deadline:
        benchmark.run_block()
    return list(chain.from_iterable(benchmark.blocks_ms[first:]))


def sampled_turn(
    benchmark: BenchmarkProcess, sensors: dict[str, Any]
) -> tuple[list[float], float, float]:
    """Also gives the sampling's share of one core, and its readings a second."""
    with Sampler(sensors) as sampler, sampler.watching(benchmark.pid):
        latencies = turn(benchmark)
        seconds = sampler.now()
    assert not sampler.problems, sampler.problems
    cpu_s = sampler.thread_cpu_seconds() + sampler.programs_cpu_seconds()
    return latencies, cpu_s / seconds, len(sampler.series("cpu_percent")) / seconds


def compare(
    benchmark: BenchmarkProcess, name: str, sensors: Any, pairs: int, targets: Targets
) -> None:
    bare, sampled = [], []
    for number in range(pairs):
        if number % 2:
            bare.append(turn(benchmark))
        sampled.append(sampled_turn(benchmark, sensors))
        if not number % 2:
            bare.append(turn(benchmark))
    latencies, shares, rates = zip(*sampled, strict=True)
    print(f"With {name}, read {fmean(rates):.1f} times a second:")
    targets.check("CPU time", f"{fmean(shares):.2%} of one core", "< 1%", fmean(shares) < TARGET)
    for label, average in AVERAGES.items():
        ratio = geometric_mean(
            [average(a) / average(b) for a, b in zip(latencies, bare, strict=True)]
        )
        measured = f"{ratio.value:.3f} ({ratio.low:.3f} to {ratio.high:.3f})"
        met = ratio.value < 1 + TARGET and ratio.high / ratio.value < 1 + WIDEST
        targets.check(f"{label} latency, sampled over bare", measured, "< 1.01, within 2%", met)


def main(artifact: Path, pairs: int) -> None:
    manifest, model = read_json(artifact / "manifest.json"), artifact.parents[3]
    side = {
        "python": str(environments.python(manifest["environment"])),
        "path": [str(PROJECT / "scripts")],
        "load": {
            "runtime": manifest["runtime"],
            "artifact": str(artifact),
            "inputs": str(model.parent / "_work/models" / model.name / "inputs/test"),
            "threads": None,
        },
    }
    targets = Targets()
    with tempfile.TemporaryDirectory() as folder, fresh_process(side) as benchmark:
        for name, sensors in setups(Path(folder)):
            compare(benchmark, name, sensors, pairs, targets)
    targets.exit()


if __name__ == "__main__":
    main(Path(sys.argv[1]).absolute(), int(sys.argv[2]) if sys.argv[2:] else PAIRS)
