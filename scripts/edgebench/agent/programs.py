"""Runs the board's own programs: never through a shell, never for long, never asking anything."""

import os
import re
import subprocess
from contextlib import suppress
from pathlib import Path
from typing import Optional

from edgebench.agent.sysfs import board_path
from edgebench.agent.system import read_fields
from edgebench.api.driver import Command
from edgebench.errors import Failed, Transient
from edgebench.tool_output import describe_exit

# Not $PATH: over SSH it often lacks sbin, and what runs as root should not come from a home folder.
FOLDERS = ["/usr/local/sbin", "/usr/local/bin", "/usr/sbin", "/usr/bin", "/sbin", "/bin"]
QUERY_LIMIT_S = 5
ROOT_LIMIT_S = 60
REFUSAL = re.compile(
    r"^sudo[^:]*: .*(is required|must have a tty|no tty present|no new privileges|owned by uid 0)"
    r"|is not allowed to|is not in the sudoers|may not run sudo|I'm afraid I can't do that"
)


class Refused(Transient):
    """sudo said no."""


class Hung(Transient):
    """A program overran its time limit."""


def locate(name: str) -> str:
    for folder in FOLDERS:
        path = board_path(folder) / name
        if os.access(path, os.X_OK):
            return str(path)
    raise Transient(f"{name} is not in /usr/bin or /usr/sbin on the device: install it")


def is_root() -> bool:
    _real, effective, *_ = read_fields(str(board_path("/proc/self/status")))["Uid"].split()
    return effective == "0"


def run(
    command: Command, limit_s: Optional[float] = None, text: str = "", cwd: Optional[Path] = None
) -> str:
    """What the program printed on both streams. Its input is `text`, then the end of the file."""
    limit_s = limit_s or QUERY_LIMIT_S
    shown = " ".join(command)
    try:
        process = subprocess.Popen(
            command,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            cwd=cwd,
            env=dict(os.environ, LC_ALL="C"),
        )
    except OSError as error:
        raise Failed(f"`{shown}` cannot start: {error.strerror}") from None
    try:
        output = process.communicate(text.encode(), limit_s)[0].decode(errors="replace")
    except subprocess.TimeoutExpired:
        _end(process)
        raise Hung(f"`{shown}` did not end within {limit_s:g} s") from None
    if process.returncode:
        for line in filter(REFUSAL.search, output.splitlines()):
            raise Refused(line.rstrip("."))
        raise Failed(f"`{shown}` {describe_exit(process.returncode)}: {excerpt(output)}")
    return output


def run_as_root(
    command: Command, limit_s: Optional[float] = None, text: str = "", cwd: Optional[Path] = None
) -> str:
    sudo = [] if is_root() else [locate("sudo"), "-n"]
    return run([*sudo, *command], limit_s or ROOT_LIMIT_S, text, cwd)


def unknown_format(source: str, output: str) -> Failed:
    return Failed(f"{source} is in an unknown format: {excerpt(output)}")


def excerpt(output: str) -> str:
    """The start of a program's output on one line, without the boxes that k3conf draws."""
    lines = [line.strip() for line in output.splitlines() if line.strip()]
    words = " / ".join([line for line in lines if not line.startswith("|")] or lines)
    return words[:400] or "(nothing)"


def _end(process: "subprocess.Popen[bytes]") -> None:
    # SIGTERM first: sudo passes that on to its program, and cannot pass on SIGKILL.
    for send in (process.terminate, process.kill):
        with suppress(PermissionError, subprocess.TimeoutExpired):
            send()
            process.communicate(timeout=1)
            return
