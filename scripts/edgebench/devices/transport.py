"""How the workflow reaches a device. Stages use nothing else."""

import subprocess
from pathlib import Path
from typing import Any, Protocol

from edgebench.runner.probe import probe
from edgebench.stage import environments


class Transport(Protocol):
    def probe(self) -> dict[str, Any]:
        """The device's stable facts."""

    def python(self, environment: str) -> str:
        """An interpreter on the device that has the runtime of this lock."""

    def send(self, folder: Path) -> str:
        """Make a folder readable on the device, and return its path there."""

    def start(self, command: list[str]) -> "subprocess.Popen[bytes]":
        """Start a command on the device, with pipes to its input and output."""


class Local:
    """The machine that runs the workflow."""

    def probe(self) -> dict[str, Any]:
        return probe()

    def python(self, environment: str) -> str:
        return environments.python(environment)

    def send(self, folder: Path) -> str:
        return str(folder)

    def start(self, command: list[str]) -> "subprocess.Popen[bytes]":
        variables = environments.child_variables()
        pipe = subprocess.PIPE
        return subprocess.Popen(command, stdin=pipe, stdout=pipe, env=variables)


TRANSPORTS: dict[str, type[Transport]] = {"local": Local}
