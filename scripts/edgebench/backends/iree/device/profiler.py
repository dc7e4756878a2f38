"""Times each dispatch with the tools in IREE's runtime package: its Python API has no profiler."""

import json
import os
import subprocess
import tempfile
from pathlib import Path
from statistics import mean
from typing import Any, List

import numpy as np

from edgebench.agent.installed import package_folder
from edgebench.backends.iree.device import timeline
from edgebench.errors import Failed
from edgebench.tool_output import describe_exit

FILE = "steps.json"
WARM_UP_RUNS = 2


def write(folder: Path, flags: List[str], inputs: List[Any], runs: int) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        files = [Path(scratch, f"{number}.npy") for number in range(len(inputs))]
        for file, array in zip(files, inputs):
            np.save(str(file), np.array(array, order="C"))
        capture = Path(scratch, "capture.ireeprof")
        report = _call(
            "iree-benchmark-module",
            *flags,
            *(f"--input=@{file}" for file in files),
            "--benchmark_min_time=1x",
            f"--benchmark_repetitions={WARM_UP_RUNS + runs}",
            "--benchmark_format=json",
            "--time_unit=ms",
            "--device_profiling_mode=host-execution,executable-metadata",
            f"--device_profiling_output={capture}",
        )
        exported = _call("iree-profile", "export", "--format=ireeperf-jsonl", str(capture))
    timed = [each for each in json.loads(report)["benchmarks"] if each["run_type"] == "iteration"]
    profile = {
        "run_ms": mean(each["real_time"] for each in timed[WARM_UP_RUNS:]),
        "steps": timeline.mean_steps(map(json.loads, exported.splitlines()), WARM_UP_RUNS, runs),
    }
    (folder / FILE).write_text(json.dumps(profile))


def _call(name: str, *arguments: str) -> str:
    tools = package_folder("iree._runtime_libs")
    if not (tools and (tools / "iree-profile").exists()):
        raise NotImplementedError("this release of IREE's runtime has no iree-profile")
    tool, pipe = tools / name, subprocess.PIPE
    try:
        if not os.access(str(tool), os.X_OK):  # files lose their modes on the way to a board
            tool.chmod(0o755)
        ended = subprocess.run([str(tool), *arguments], stdout=pipe, stderr=pipe)
    except OSError as error:
        raise NotImplementedError(f"{name} does not start: {error.strerror}") from None
    if ended.returncode:
        complaint = ended.stderr.decode(errors="replace").strip()
        raise Failed(f"{name} {describe_exit(ended.returncode)}: {complaint}")
    return ended.stdout.decode(errors="replace")
