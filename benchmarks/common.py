"""What the benchmarks share: running a study, and reporting against targets."""

import csv
import random
import subprocess
import sys
import time
from pathlib import Path

PROJECT = Path(__file__).parents[1]


def run_study(folder: Path, config: Path, *arguments: str, quiet: bool = False) -> None:
    command = [PROJECT / "run", *arguments, "--directory", folder, "--configfile", config]
    subprocess.run(list(map(str, command)), check=True, capture_output=quiet)


def read_rows(folder: Path) -> list[dict[str, str]]:
    with (folder / "results/summary.csv").open(newline="", encoding="utf-8") as file:
        return list(csv.DictReader(file))


def load_on_and_off() -> None:
    generator = random.Random(0)
    while True:
        end = time.monotonic() + generator.uniform(0.5, 3)
        while time.monotonic() < end:
            pass
        time.sleep(generator.uniform(0.5, 3))


class Targets:
    def __init__(self) -> None:
        self._missed = 0

    def check(self, what: str, measured: str, target: str, met: bool) -> None:
        print(f"{'met   ' if met else 'MISSED'}  {what}: {measured} (target: {target})", flush=True)
        self._missed += not met

    def exit(self) -> None:
        sys.exit(1 if self._missed else 0)
