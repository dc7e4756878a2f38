"""Messages between a runner and whoever started it: a line of JSON, then any raw bytes."""

import json
import os
import signal
import subprocess
import sys
from typing import IO, Any, Dict, List, Optional

Message = Dict[str, Any]


class RunnerError(Exception):
    def __init__(self, message: str, passing: bool = False) -> None:
        super().__init__(message)
        self.passing = passing  # another try may succeed


class Channel:
    def __init__(self, reader: IO[bytes], writer: IO[bytes]) -> None:
        self._reader = reader
        self._writer = writer

    @classmethod
    def to_parent(cls) -> "Channel":
        """Take over standard output; whatever a runtime prints goes to the log instead."""
        writer = os.fdopen(os.dup(1), "wb")
        os.dup2(2, 1)
        return cls(sys.stdin.buffer, writer)

    def send(self, message: Message, payload: bytes = b"") -> None:
        self._writer.write(json.dumps([message, len(payload)]).encode() + b"\n" + payload)
        self._writer.flush()

    def receive(self) -> Optional[Message]:
        """The next message, with its bytes under "payload"; None once the other side is gone."""
        line = self._reader.readline()
        if not line.endswith(b"\n"):
            return None
        message, size = json.loads(line.decode())
        payload = self._reader.read(size)
        return dict(message, payload=payload) if len(payload) == size else None


class Runner:
    """A runner process, seen from the side that started it."""

    def __init__(self, process: "subprocess.Popen[bytes]") -> None:
        assert process.stdin and process.stdout, "a runner needs both pipes"
        self.process = process
        self._channel = Channel(process.stdout, process.stdin)

    def __enter__(self) -> "Runner":
        return self

    def __exit__(self, *exception: object) -> None:
        self.process.kill()
        self.process.communicate()

    def ask(self, task: str, **arguments: Any) -> Message:
        try:
            self._channel.send({"task": task, "arguments": arguments})
        except BrokenPipeError:
            raise self._death() from None
        return self.receive()

    def receive(self) -> Message:
        reply = self._channel.receive()
        if reply is None:
            raise self._death()
        if "error" in reply:
            raise RunnerError(reply["error"], reply["passing"])
        return reply

    def _death(self) -> RunnerError:
        status = self.process.wait()
        return RunnerError(f"the runner {describe_exit(status)}", status == -signal.SIGKILL)


def describe_exit(status: int) -> str:
    if status == -signal.SIGKILL:
        return "was killed, most likely for lack of memory"
    if status < 0:
        return f"crashed ({signal.Signals(-status).name})"
    return f"exited with status {status}"


def runner_command(python: str) -> List[str]:
    return [python, "-m", "edgebench.runner"]
