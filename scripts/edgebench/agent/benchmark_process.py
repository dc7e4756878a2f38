"""A fresh process with a warm artifact, stopped between its turns."""

import os
import signal
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any, Iterator, List

from edgebench.agent.channel import Message, Runner, proxy
from edgebench.agent.spawning import load_artifact, start_worker

if TYPE_CHECKING:
    from edgebench.agent.worker import Worker
    from edgebench.api.timing import Blocks

BLOCK_S = 0.06
BLOCK_RUNS = 50
MOST_RUNS = 1_000_000
PARTS_S = 0.5
PARTS_RUNS = 200


class BenchmarkProcess:
    def __init__(self, runner: Runner, spec: Message) -> None:
        self._runner = runner
        self._block_s: float = spec.get("block_s", BLOCK_S)
        self._worker: "Worker" = proxy(self._turn)
        runner.limit_s = spec.get("limit_s")  # one that hangs must not take the others with it
        self.loaded = load_artifact(runner, spec)
        self.pid = runner.process.pid
        self.warm_up = self._worker.warm_up()
        self.blocks_ms: List[List[float]] = []
        self.cpu_s = 0.0  # spent since the warm-up

    @property
    def samples(self) -> int:
        return sum(map(len, self.blocks_ms))

    def run_block(self) -> None:
        block = self._worker.block(self._block_s, BLOCK_RUNS)
        self.blocks_ms.append(block["latencies_ms"])
        self.cpu_s = block["cpu_s"] - self.warm_up["cpu_s"]

    def run_for(self, seconds: float) -> List[float]:
        """Latencies that count for no round."""
        return self._worker.block(seconds, MOST_RUNS)["latencies_ms"]

    def call(self, function: str, arguments: Message) -> Message:
        return self._worker.call(function, arguments)["result"]

    def usage(self, seconds: float) -> Message:
        usage = self._worker.usage(seconds)
        return {name: usage[name] for name in ("cpu_percent", "peak_memory_mb")}

    def parts(self) -> Message:
        return self._worker.parts(PARTS_S, PARTS_RUNS)["parts"]

    def summary(self, blocks_s: List[List[float]]) -> "Blocks":
        return {
            "load_ms": self.loaded["load_ms"],
            "versions": self.loaded["versions"],
            "first_run_ms": self.warm_up["first_run_ms"],
            "steady": self.warm_up["steady"],
            "blocks_ms": self.blocks_ms,
            "blocks_s": blocks_s,
        }

    def _turn(self, task: str, *arguments: Any, **keywords: Any) -> Message:
        # Thread pools spin after a run. Stopping the process silences those of any runtime,
        # without changing the settings under which it is measured.
        process = self._runner.process
        process.send_signal(signal.SIGCONT)
        reply = self._runner.ask(task, *arguments, **keywords)
        process.send_signal(signal.SIGSTOP)
        os.waitid(os.P_PID, process.pid, os.WSTOPPED | os.WEXITED | os.WNOWAIT)
        return reply


@contextmanager
def fresh_process(spec: Message) -> Iterator[BenchmarkProcess]:
    with start_worker(spec) as runner:
        yield BenchmarkProcess(runner, spec)
