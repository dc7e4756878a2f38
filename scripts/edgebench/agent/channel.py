"""Messages between a process and whoever started it: a line of JSON, then any raw bytes."""

import json
import os
import queue
import select
import signal
import subprocess
import sys
import threading
import traceback
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import IO, Any, Callable, Dict, Iterable, Iterator, List, Optional

from edgebench.errors import Failed, Transient, failure
from edgebench.tool_output import TRANSIENT_ERRNOS, describe_exit, lacks_memory

Message = Dict[str, Any]  # raw bytes are under "payload"

CHUNK_BYTES = 1_000_000
# Waits for its input to close, which even `kill -9` of its parent brings about, then kills its
# process group.
GUARD = ["sh", "-c", "read line; kill -9 0"]


class NoAnswer(Failed):
    """A worker overran its time limit."""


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
        """Named pipes, for a worker whose standard streams are an external profiler's."""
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

    def wait(self, seconds: float) -> bool:
        """Whether more has arrived by then, or the other side is gone."""
        return bool(select.select([self._reader], [], [], seconds)[0])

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
        self.limit_s: Optional[float] = None  # for each reply, where a task has only one
        self._channel = pipes

    def __enter__(self) -> "Runner":
        return self

    def __exit__(self, *exception: object) -> None:
        self.process.kill()
        self.process.communicate()

    def ask(self, task: str, *arguments: Any, **keywords: Any) -> Message:
        self.tell(task, *arguments, **keywords)
        return self.receive()

    def tell(self, task: str, *arguments: Any, **keywords: Any) -> None:
        try:
            self._channel.send(request_for(task, *arguments, **keywords))
        except BrokenPipeError:
            raise self._death() from None

    def receive(self) -> Message:
        if self.limit_s and not self._channel.wait(self.limit_s):
            self.process.kill()
            raise NoAnswer(f"it did not answer within {self.limit_s:g} s")
        reply = self._channel.receive()
        if reply is None:
            raise self._death()
        if "error" in reply:
            raise failure(reply["error"], reply["transient"])
        return reply

    def _death(self) -> Failed:
        status = self.process.wait()
        return failure(f"the runner {describe_exit(status)}", status == -signal.SIGKILL)


class Watchdog:
    """Ties a session, and all that it starts, to its connection."""

    def __init__(self, channel: Channel, locks: List[int]) -> None:
        """`locks` stay held until the last worker is killed."""
        with suppress(PermissionError):  # sshd has made it a leader already
            os.setpgid(0, 0)
        self._guard = subprocess.Popen(GUARD, stdin=subprocess.PIPE, pass_fds=locks)
        self._requests: "queue.Queue[Message]" = queue.Queue()
        # A thread of its own, as the session may be waiting for a worker that hangs.
        threading.Thread(target=self._listen, args=[channel], daemon=True).start()

    def requests(self) -> Iterator[Message]:
        return iter(self._requests.get, None)

    def _listen(self, channel: Channel) -> None:
        patience_s = 0
        try:
            for request in iter(channel.receive, None):
                if request["task"] == "heartbeat":
                    patience_s = request["patience_s"]
                else:
                    self._requests.put(request)
                # A pulled cable closes nothing, and sshd takes hours to notice. The alarm is fatal.
                signal.alarm(patience_s)
        finally:
            os._exit(0)


class _Proxy:
    def __init__(self, ask: Callable[..., Message]) -> None:
        self._ask = ask

    def __getattr__(self, task: str) -> Callable[..., Message]:
        return partial(self._ask, task)


def proxy(ask: Callable[..., Message]) -> Any:
    """Makes a task of each method call. Annotate it as the class that serves them, `Session` or
    `Worker`, and mypy checks their names and arguments."""
    return _Proxy(ask)


def request_for(task: str, *arguments: Any, **keywords: Any) -> Message:
    """A whole request, given as keywords, stays as it is."""
    return {"task": task, "positional": arguments, **keywords}


def serve(requests: Iterable[Message], server: object, channel: Channel) -> None:
    """The tasks are the server's methods."""
    for request in requests:
        try:
            task = getattr(server, request.pop("task"))
            channel.send(task(*request.pop("positional"), **request))
        except Exception as error:
            if not isinstance(error, Failed):  # its text is the whole story
                traceback.print_exc()
            channel.send(fault_message(error))


def fault_message(error: Exception) -> Message:
    if isinstance(error, Failed) and not lacks_memory(error.__cause__):
        return {"error": str(error), "transient": isinstance(error, Transient)}
    if isinstance(error, OSError) and error.errno in TRANSIENT_ERRNOS:
        return {"error": f"{error.strerror} on the device", "transient": True}
    if lacks_memory(error):
        return {"error": f"the device ran out of memory: {error!r}", "transient": True}
    return {"error": f"{type(error).__name__}: {error}", "transient": False}
