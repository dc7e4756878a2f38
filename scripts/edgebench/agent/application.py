"""A variant as an application will see it: for long, beside other work, and with its other steps.

Each of these has a fresh process, and one that fails costs only its own figures.
"""

import os
import subprocess
import time
from contextlib import contextmanager
from functools import partial
from statistics import median
from typing import Callable, Dict, Iterator, List, Optional

from edgebench.agent import processes
from edgebench.agent.benchmarking import BenchmarkProcess, fresh_process
from edgebench.agent.channel import Message
from edgebench.agent.sensors.sampler import Sampler
from edgebench.errors import Failed, Transient
from edgebench.tool_output import describe_exit

SUSTAINED_STEPS, LONGEST_STEP_S = 20, 1.0
SETTLING_SHARE, LEAST_SETTLING_S = 0.2, 0.5


def measure(
    spec: Message, seconds: float, calls: Dict[str, Message], command: Optional[str]
) -> Message:
    """`calls` are for a worker with a `path` of their own, unless they have a `fault` already."""

    def make(call: Message) -> Message:
        arguments = dict(call["arguments"], seconds=seconds)
        return attempt(
            dict(spec, path=call["path"]), lambda worker: worker.call(call["function"], arguments)
        )

    measured = {key: call if "fault" in call else make(call) for key, call in calls.items()}
    if command:
        contended = partial(beside, command=command, seconds=seconds)
        measured["background_command"] = attempt(spec, contended)
    return measured


def attempt(spec: Message, measure: Callable[[BenchmarkProcess], Message]) -> Message:
    try:
        with fresh_process(spec) as benchmark:
            return measure(benchmark)
    except Failed as error:
        if isinstance(error, Transient):
            raise
        return {"fault": str(error)}


def sustained(benchmark: BenchmarkProcess, seconds: float, sampler: Sampler) -> Message:
    """Each step's start, end and median latency."""
    steps: List[List[float]] = []
    end = sampler.now() + seconds
    with sampler.watching(benchmark.pid):
        while not steps or sampler.now() < end:
            begun = sampler.now()
            latencies = benchmark.run_for(min(LONGEST_STEP_S, seconds / SUSTAINED_STEPS))
            steps.append([begun, sampler.now(), median(latencies)])
    return {"steps": steps}


def beside(benchmark: BenchmarkProcess, command: str, seconds: float) -> Message:
    """Alone both before and after, so that the machine's own drift shows in both figures."""
    alone = benchmark.run_for(seconds / 4)
    with _running(command):
        time.sleep(max(LEAST_SETTLING_S, SETTLING_SHARE * seconds))
        contended = benchmark.run_for(seconds / 2)
    alone += benchmark.run_for(seconds / 4)
    return {"alone_ms": median(alone), "contended_ms": median(contended)}


@contextmanager
def _running(command: str) -> Iterator[None]:
    """It stays in our process group, and so dies with the session."""
    variables = {name: text for name, text in os.environ.items() if name != "PYTHONSAFEPATH"}
    # What it prints may repeat its own text, which no report or log may hold.
    silent = subprocess.DEVNULL
    shell = [b"/bin/sh", b"-c", command.encode()]
    process = subprocess.Popen(shell, stdin=silent, stdout=silent, stderr=silent, env=variables)
    try:
        yield
    finally:
        status = process.poll()
        if status is None:
            processes.kill_family(process.pid)
            process.wait()
    if status is not None:
        raise Failed(
            f"it {describe_exit(status)} before the measurement was over; run it on the device to "
            "see why, and keep it in the foreground until it is ended"
        )
