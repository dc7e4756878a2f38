"""A board behind a real sshd: the host's quality, and the same latency over a slow link.

EDGEBENCH_DATA=/data python benchmarks/slow_link.py FOLDER
"""

import json
import shutil
import sys
from pathlib import Path

import yaml

from common import PROJECT, Targets, read_rows, run_study

sys.path.insert(0, str(PROJECT / "scripts"))
sys.path.insert(0, str(PROJECT / "tests"))

from edgebench.analysis.intervals import geometric_mean
from edgebench.analysis.speed import speed_values
from support.link import Link
from support.sshd import SshBoard

IMAGES = 200
DELAY_S, BYTES_PER_S = 0.15, 2_000_000  # each way
PAIRS = 8
TIMING = "results/resnet18/onnxruntime/fp32/board/timing.json"


def write_study(folder: Path, board: dict[str, object]) -> Path:
    study = yaml.safe_load((PROJECT / "studies/imagenet.yaml").read_text())
    study["datasets"]["imagenet"]["limit"] = IMAGES
    del study["models"]["resnet50"]
    study |= {"backends": ["onnxruntime"], "devices": {"local": {"threads": 1}, "board": board}}
    study["timing"] = {"rounds": 3, "seconds": 3}
    (folder / "study.json").write_text(json.dumps(study))
    return folder / "study.json"


def compare_quality(folder: Path, targets: Targets) -> None:
    rows = {(row["precision"], row["device"]): row for row in read_rows(folder)}
    for precision in ("fp32", "int8"):
        here, there = (rows[precision, device]["quality"] for device in ("local", "board"))
        targets.check(f"{precision} top-1 on the board", there, here, there == here != "")


def latency_ms(folder: Path, study: Path) -> float:
    run_study(folder, study, TIMING, "--forcerun", "time", quiet=True)
    return speed_values(json.loads((folder / TIMING).read_text()), 1, None)["latency_ms"]


def main(folder: Path) -> None:
    targets = Targets()
    shutil.rmtree(folder / "board", ignore_errors=True)
    with SshBoard(folder / "board") as board, Link(board.port) as link:
        study = write_study(folder, board.entry(port=link.port))
        run_study(folder, study, "results/resnet18/onnxruntime/fp32/board/metrics.json")
        first, link.sent = link.sent, 0
        second = "results/resnet18/onnxruntime/int8/board"
        run_study(folder, study, f"{second}/metrics.json")
        beyond = link.sent - sum(f.stat().st_size for f in (folder / second).glob("artifact/*"))
        print(f"the first variant sent {first / 1e6:.1f} MB")
        targets.check("the second, beyond its artifact", f"{beyond:,} B", "< 1 MB", beyond < 1e6)
        run_study(folder, study)
        compare_quality(folder, targets)

        ratios = []
        for pair in range(PAIRS):
            latencies = {}
            for slow in (False, True) if pair % 2 else (True, False):
                link.delay_s, link.bytes_per_s = (DELAY_S, BYTES_PER_S) if slow else (0, 1e12)
                latencies[slow] = latency_ms(folder, study)
            print(f"fast link {latencies[False]:.2f} ms, slow {latencies[True]:.2f} ms", flush=True)
            ratios.append(latencies[True] / latencies[False])
    ratio, low, high = geometric_mean(ratios)
    measured = f"{ratio:.3f} ({low:.3f} to {high:.3f})"
    targets.check("latency, slow link over fast", measured, "1 in the interval", low <= 1 <= high)
    targets.exit()


if __name__ == "__main__":
    main(Path(sys.argv[1]).absolute())
