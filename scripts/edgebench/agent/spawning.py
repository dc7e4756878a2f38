"""Starts workers, plainly or under `profile_command`, an external profiler such as nsys or perf.

A worker's `spec` has the `python` to start, and under `path` any folders with its packages. It may
have the arguments of `Worker.load` under `load`, and under `hints` what each step's failure means.
"""

import os
import shutil
import subprocess
import sys
import tempfile
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import IO, Any, Dict, Iterator, List, Tuple

from edgebench.agent.channel import Channel, Message, NoAnswer, Runner
from edgebench.errors import Failed, Transient, failure
from edgebench.tool_output import TRANSIENT_ERRNOS, describe_exit

PRINTED, LEFT = "command.log", "command"
PLACEHOLDER = "{output}"
POLL_S = 0.05
LAST_WORDS = 3  # lines


def start_worker(spec: Message, stderr: Any = None) -> Runner:
    (command, variables), pipe = _worker_command(spec), subprocess.PIPE
    try:
        process = subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=stderr, env=variables)
    except OSError as error:
        cause = f"{spec['python']} does not start: {error.strerror}"
        raise failure(cause, error.errno in TRANSIENT_ERRNOS) from None
    return Runner(process)


def _worker_command(spec: Message) -> Tuple[List[str], Dict[str, str]]:
    path = filter(None, [*spec.get("path", []), os.environ.get("PYTHONPATH")])
    variables = dict(os.environ, PYTHONPATH=os.pathsep.join(path))
    python = os.path.expanduser(spec["python"])  # noqa: PTH111 (a bare name must stay one)
    return [python, "-m", "edgebench.agent"], variables


def load_artifact(worker: Runner, spec: Message) -> Message:
    def ask(task: str, **arguments: Any) -> Message:
        try:
            return worker.ask(task, **arguments)
        except Failed as error:
            hint = spec.get("hints", {}).get(task)
            if isinstance(error, (Transient, NoAnswer)) or not hint:
                raise
            raise Failed(f"{hint}: {error}") from None

    ask("import_runtime", runtime=spec["load"]["runtime"], threads=spec["load"]["threads"])
    return ask("load", **spec["load"])


@contextmanager
def start_under(command: List[str], spec: Message, kept: Path) -> Iterator[Runner]:
    """`kept` gets what the command prints and leaves. It owns the standard streams, and may pass
    on no other descriptor, so the worker is reached through named pipes."""
    left, printed = kept / LEFT, kept / PRINTED
    left.mkdir()
    worker, variables = _worker_command(spec)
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
        channel = Channel(reader, writer)
        runner = stack.enter_context(Runner(process, channel))
        while not channel.wait(POLL_S):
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
    text = printed.read_bytes().decode(errors="replace")
    lines = [line.strip() for line in text.splitlines() if line.strip()]
    said = " / ".join(lines[-LAST_WORDS:]) or "it printed nothing"
    return Failed(f"`profile_command` ({command[0]}) {describe_exit(status)}{when}: {said}")


def _copy_to_log(printed: Path) -> None:
    """A job that fails keeps only its log."""
    sys.stderr.buffer.write(printed.read_bytes())
    sys.stderr.flush()
