"""Times each dispatch with the tools in IREE's runtime package: its Python API has no profiler."""

import json
import os
import subprocess
import tempfile
from pathlib import Path
from statistics import mean
from typing import Any, Dict, Iterable, List, Set, Tuple

import numpy as np

from edgebench.agent.installed import package_folder
from edgebench.errors import Failed
from edgebench.tool_output import describe_exit

Record = Dict[str, Any]

TRANSFER = "fill or copy"
TRANSFERS = ("fill", "copy", "update")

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
        "steps": mean_steps(map(json.loads, exported.splitlines()), WARM_UP_RUNS, runs),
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


def mean_steps(records: Iterable[Record], skipped: int, runs: int) -> List[Record]:
    """The `name` and `time_ms` of each, in the program's order, over the runs after `skipped`."""
    dispatches, transfers = [], set()
    for record in records:
        if record["record_type"] == "host_execution_event" and record["op"] == "dispatch":
            dispatches.append(record)
        elif record["record_type"] == "command_operation" and record["op"] in TRANSFERS:
            transfers.add((record["command_buffer_id"], record["command_index"]))
    dispatches.sort(key=lambda each: (each["submission_id"], each["command_index"]))
    count, rest = divmod(len(dispatches), skipped + runs)
    if rest:
        raise Failed("IREE's profiler did not record the same dispatches in each run")
    steps = [
        _steps(dispatches[run * count : (run + 1) * count], transfers)
        for run in range(skipped, skipped + runs)
    ]
    return [
        {"name": same[0][0], "time_ms": sum(time_ns for _, time_ns in same) / runs / 1e6}
        for same in zip(*steps)
    ]


def _steps(run: List[Record], transfers: Set[Tuple[int, int]]) -> List[Tuple[str, float]]:
    """Fills and copies are not timed, so they get the pause between the dispatches around them."""
    steps, ended = [], 0
    for previous, dispatch, time_ns in zip([{}, *run], run, _shared_ns(run)):
        buffer = dispatch["command_buffer_id"]
        if previous.get("command_buffer_id") == buffer:
            between = range(previous["command_index"], dispatch["command_index"])
            if any((buffer, index) in transfers for index in between):
                steps.append((TRANSFER, max(0.0, dispatch["start_host_time_ns"] - ended)))
        steps.append((dispatch["key"], time_ns))
        ended = max(ended, dispatch["end_host_time_ns"])
    return steps


def _shared_ns(run: List[Record]) -> List[float]:
    """Dispatches that run at once share that time equally."""
    edges = [
        (dispatch[edge], position)
        for position, dispatch in enumerate(run)
        for edge in ("start_host_time_ns", "end_host_time_ns")
    ]
    times, before = [0.0] * len(run), 0
    running: Set[int] = set()
    for now, position in sorted(edges):
        for each in running:
            times[each] += (now - before) / len(running)
        running ^= {position}
        before = now
    return times
