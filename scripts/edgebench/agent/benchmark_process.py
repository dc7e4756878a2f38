"""One side of a measurement: a fresh process with a warm artifact, stopped between its turns."""

import os
import signal
import threading
import time
from contextlib import contextmanager
from typing import Any, Iterator, List, Optional

from edgebench.agent.channel import Message, Runner, load_artifact, start_worker
from edgebench.errors import Failed

BLOCK_S = 0.06
BLOCK_RUNS = 50
MOST_RUNS = 1_000_000
PARTS_S = 0.5
PARTS_RUNS = 200


class Contender:
    def __init__(self, runner: Runner, side: Message) -> None:
        self._runner = runner
        self._block_s: float = side.get("block_s", BLOCK_S)
        self._limit_s: Optional[float] = side.get("limit_s")
        with self._in_time():
            self.loaded = load_artifact(runner, side)
        self.pid = runner.process.pid
        self.warm_up = self._turn("warm_up")
        self.blocks_ms: List[List[float]] = []
        self.cpu_s = 0.0  # spent since the warm-up

    @property
    def samples(self) -> int:
        return sum(map(len, self.blocks_ms))

    def run_block(self) -> None:
        block = self._turn("block", seconds=self._block_s, most=BLOCK_RUNS)
        self.blocks_ms.append(block["latencies_ms"])
        self.cpu_s = block["cpu_s"] - self.warm_up["cpu_s"]

    def run_for(self, seconds: float) -> List[float]:
        """Latencies that count for no round."""
        return self._turn("block", seconds=seconds, most=MOST_RUNS)["latencies_ms"]

    def call(self, function: str, arguments: Message) -> Message:
        return self._turn("call", function=function, arguments=arguments)["result"]

    def usage(self, seconds: float) -> Message:
        usage = self._turn("usage", seconds=seconds)
        return {name: usage[name] for name in ("cpu_percent", "peak_memory_mb")}

    def parts(self) -> Message:
        return self._turn("parts", seconds=PARTS_S, most=PARTS_RUNS)["parts"]

    def summary(self) -> Message:
        return {
            "load_ms": self.loaded["load_ms"],
            "versions": self.loaded["versions"],
            "first_run_ms": self.warm_up["first_run_ms"],
            "steady": self.warm_up["steady"],
            "blocks_ms": self.blocks_ms,
        }

    def _turn(self, task: str, **arguments: Any) -> Message:
        # Thread pools spin after a run. Stopping the process silences those of any runtime,
        # without changing the settings under which it is measured.
        process = self._runner.process
        process.send_signal(signal.SIGCONT)
        with self._in_time():
            reply = self._runner.ask(task, **arguments)
        process.send_signal(signal.SIGSTOP)
        os.waitid(os.P_PID, process.pid, os.WSTOPPED | os.WEXITED | os.WNOWAIT)
        return reply

    @contextmanager
    def _in_time(self) -> Iterator[None]:
        """One that hangs must not take the other sides with it."""
        deadline = threading.Timer(
            self._limit_s or threading.TIMEOUT_MAX, self._runner.process.kill
        )
        deadline.daemon = True
        start = time.monotonic()
        deadline.start()
        try:
            yield
        except Failed:
            if self._limit_s and time.monotonic() - start >= self._limit_s:
                raise Failed(f"it did not answer within {self._limit_s:g} s") from None
            raise
        finally:
            deadline.cancel()


@contextmanager
def fresh_contender(side: Message) -> Iterator[Contender]:
    """`side` is for `start_worker`, and has under `load` the arguments of `Worker.load`."""
    with start_worker(side) as runner:
        yield Contender(runner, side)
