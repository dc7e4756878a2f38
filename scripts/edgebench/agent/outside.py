"""Starts a worker under `profile_command`, an outside profiler such as nsys or perf."""

import os
import select
import shutil
import subprocess
import sys
import tempfile
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import IO, Iterator, List

from edgebench.agent.channel import Channel, Message, Runner, describe_exit, worker_command
from edgebench.errors import Failed, Transient

PRINTED, LEFT = "command.log", "command"
PLACEHOLDER = "{output}"
POLL_S = 0.05
LAST_WORDS = 3  # lines


@contextmanager
def start_under(command: List[str], side: Message, kept: Path) -> Iterator[Runner]:
    """`kept` gets what the command prints and leaves. It owns the standard streams, and may pass
    on no other descriptor, so the worker is reached through named pipes."""
    left, printed = kept / LEFT, kept / PRINTED
    left.mkdir()
    worker, variables = worker_command(side)
    words = [word.replace(PLACEHOLDER, str(left)) for word in command[1:]]
    with ExitStack() as stack:
        pipes = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        requests, replies = pipes / "requests", pipes / "replies"
        # Neither way of opening waits for the other end.
        writer = stack.enter_context(_open_pipe(requests, os.O_RDWR, "wb"))
        reader = stack.enter_context(_open_pipe(replies, os.O_RDONLY | os.O_NONBLOCK, "rb"))
        with printed.open("wb") as log:
            process = subprocess.Popen(
                [_locate(command[0]), *words, *worker, str(requests), str(replies)],
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                cwd=str(left),
                env=variables,
            )
        stack.callback(_copy_to_log, printed)
        runner = stack.enter_context(Runner(process, Channel(reader, writer)))
        while not select.select([reader], [], [], POLL_S)[0]:
            if process.poll() is not None:
                raise _failure(command, process.returncode, printed, " before it started the run")
        os.set_blocking(reader.fileno(), True)
        runner.receive()  # its greeting
        requests.unlink()  # or a second worker, as under `perf stat -r`, would wait for ever
        yield runner
        writer.close()  # the worker exits, and the command writes its report
        if process.wait():
            raise _failure(command, process.returncode, printed)


def _open_pipe(path: Path, flags: int, mode: str) -> IO[bytes]:
    os.mkfifo(str(path), 0o600)
    return os.fdopen(os.open(str(path), flags), mode)


def _locate(program: str) -> str:
    found = shutil.which(os.path.expanduser(program))  # noqa: PTH111 (a bare name must stay one)
    if not found:
        raise Transient(
            f"`profile_command` starts {program}, which the device does not have or cannot "
            "execute: install it, or give its full path"
        )
    return str(Path(found).absolute())


def _failure(command: List[str], status: int, printed: Path, when: str = "") -> Failed:
    lines = [line.strip() for line in _text(printed).splitlines() if line.strip()]
    said = " / ".join(lines[-LAST_WORDS:]) or "it printed nothing"
    return Failed(f"`profile_command` ({command[0]}) {describe_exit(status)}{when}: {said}")


def _copy_to_log(printed: Path) -> None:
    """A job that fails keeps only its log."""
    sys.stderr.buffer.write(printed.read_bytes())
    sys.stderr.flush()


def _text(file: Path) -> str:
    return file.read_bytes().decode(errors="replace")
