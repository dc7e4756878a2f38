"""Messages between a process and whoever started it: a line of JSON, then any raw bytes."""

import errno
import json
import os
import re
import signal
import subprocess
import sys
import threading
import traceback
from pathlib import Path
from typing import IO, Any, Callable, Dict, Iterable, List, Optional, Tuple

from edgebench.errors import Failed, Transient, failure

Message = Dict[str, Any]  # raw bytes are under "payload"

CHUNK_BYTES = 1_000_000
PASSING_ERRNOS = {errno.ENOSPC, errno.EDQUOT, errno.ENOMEM}
# As C++, the C library, ONNX Runtime, TensorFlow, PyTorch, CUDA, LLVM and the loader put it.
NO_MEMORY = re.compile(
    r"bad_alloc|(cannot|can't|could not|failed to|unable to) allocate (\S+ ){0,3}memory"
    r"|OOM when allocating|out of memory|failed to map segment",
    re.IGNORECASE,
)


class Channel:
    def __init__(self, reader: IO[bytes], writer: IO[bytes]) -> None:
        self._reader = reader
        self._writer = writer
        self._sending = threading.Lock()

    @classmethod
    def to_parent(cls) -> "Channel":
        """Take over standard output; whatever a runtime prints goes to the log instead."""
        writer = os.fdopen(os.dup(1), "wb")
        os.dup2(2, 1)
        return cls(sys.stdin.buffer, writer)

    @classmethod
    def through(cls, requests: str, replies: str) -> "Channel":
        """Named pipes, for a worker whose standard streams are an outside profiler's."""
        if not Path(requests).exists():
            sys.exit("`profile_command` may start the run only once")
        channel = cls(Path(requests).open("rb"), Path(replies).open("wb"))  # noqa: SIM115
        channel.send({})
        return channel

    def send_files(self, files: Iterable[Path], folder: Path, kind: str = "file") -> None:
        """In chunks, each with the file's path in the folder under `kind`."""
        for file in sorted(filter(Path.is_file, files)):
            name = str(file.relative_to(folder))
            with file.open("rb") as content:
                for _ in range(1 + file.stat().st_size // CHUNK_BYTES):
                    self.send({"more": True, kind: name, "payload": content.read(CHUNK_BYTES)})

    def send(self, message: Message) -> None:
        fields = dict(message)
        payload = fields.pop("payload", b"")
        with self._sending:
            self._writer.write(json.dumps([fields, len(payload)]).encode() + b"\n" + payload)
            self._writer.flush()

    def receive(self) -> Optional[Message]:
        """The next message; None once the other side is gone, even in the middle of one."""
        line = self._reader.readline()
        if not line.endswith(b"\n"):
            return None
        message, size = json.loads(line.decode())
        payload = self._reader.read(size)
        if len(payload) < size:
            return None
        return dict(message, payload=payload) if payload else message


class Runner:
    """A session or a worker, seen from the side that started it."""

    def __init__(self, process: "subprocess.Popen[bytes]", pipes: Optional[Channel] = None) -> None:
        if pipes is None:
            assert process.stdin and process.stdout, "a runner needs both pipes"
            pipes = Channel(process.stdout, process.stdin)
        self.process = process
        self._channel = pipes

    def __enter__(self) -> "Runner":
        return self

    def __exit__(self, *exception: object) -> None:
        self.process.kill()
        self.process.communicate()

    def ask(self, task: str, **arguments: Any) -> Message:
        self.tell(task, **arguments)
        return self.receive()

    def tell(self, task: str, **arguments: Any) -> None:
        try:
            self._channel.send(dict(arguments, task=task))
        except BrokenPipeError:
            raise self._death() from None

    def receive(self) -> Message:
        reply = self._channel.receive()
        if reply is None:
            raise self._death()
        if "error" in reply:
            raise failure(reply["error"], reply["passing"])
        return reply

    def _death(self) -> Failed:
        status = self.process.wait()
        return failure(f"the runner {describe_exit(status)}", status == -signal.SIGKILL)


def serve(
    requests: Iterable[Message], tasks: Dict[str, Callable[..., Message]], channel: Channel
) -> None:
    for request in requests:
        try:
            channel.send(tasks[request.pop("task")](**request))
        except Exception as error:
            if not isinstance(error, Failed):  # its text is the whole story
                traceback.print_exc()
            channel.send(_complaint(error))


def _complaint(error: Exception) -> Message:
    if isinstance(error, Failed) and not lacks_memory(error.__cause__):
        return {"error": str(error), "passing": isinstance(error, Transient)}
    if isinstance(error, OSError) and error.errno in PASSING_ERRNOS:
        return {"error": f"{error.strerror} on the device", "passing": True}
    if lacks_memory(error):
        return {"error": f"the device ran out of memory: {error!r}", "passing": True}
    return {"error": f"{type(error).__name__}: {error}", "passing": False}


def lacks_memory(error: Optional[BaseException]) -> bool:
    """Toolchains raise it as any exception, and their callers blame the model."""
    if error is None:
        return False
    is_told = isinstance(error, MemoryError) or bool(NO_MEMORY.search(str(error)))
    return is_told or lacks_memory(error.__cause__)


def start_worker(side: Message, stderr: Any = None) -> Runner:
    (command, variables), pipe = worker_command(side), subprocess.PIPE
    try:
        process = subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=stderr, env=variables)
    except OSError as error:
        cause = f"{side['python']} does not start: {error.strerror}"
        raise failure(cause, error.errno in PASSING_ERRNOS) from None
    return Runner(process)


def worker_command(side: Message) -> Tuple[List[str], Dict[str, str]]:
    """`side` has the `python` to start, and under `path` any folders with its packages."""
    path = filter(None, [*side.get("path", []), os.environ.get("PYTHONPATH")])
    variables = dict(os.environ, PYTHONPATH=os.pathsep.join(path))
    python = os.path.expanduser(side["python"])  # noqa: PTH111 (a bare name must stay one)
    return [python, "-m", "edgebench.agent"], variables


def load_artifact(worker: Runner, side: Message) -> Message:
    """`side` has the arguments of `load`, and any `complaints`: what a step's failure means."""

    def ask(task: str, **arguments: Any) -> Message:
        try:
            return worker.ask(task, **arguments)
        except Failed as error:
            complaint = side.get("complaints", {}).get(task)
            if isinstance(error, Transient) or not complaint:
                raise
            raise Failed(f"{complaint}: {error}") from None

    ask("import_runtime", runtime=side["load"]["runtime"], threads=side["load"]["threads"])
    return ask("load", **side["load"])


def describe_exit(status: int) -> str:
    if status == -signal.SIGKILL:
        return "was killed, most likely for lack of memory"
    if status < 0:
        return f"crashed ({signal.Signals(-status).name})"
    return f"exited with status {status}"
