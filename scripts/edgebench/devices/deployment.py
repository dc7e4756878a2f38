"""A model in a runtime on a device, seen from the host."""

import io
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Self

import numpy as np

from edgebench.devices.transport import Transport
from edgebench.errors import Failed, Transient
from edgebench.files import read_json
from edgebench.runner.channel import Message, Runner, RunnerError, runner_command
from edgebench.runner.feeds import Tensors


class Deployment:
    def __init__(
        self,
        transport: Transport,
        folder: Path,
        inputs: Path,
        threads: int,
        runtime: str,
        environment: str,
    ) -> None:
        self.versions: dict[str, str] = {}  # the runtime's, once it has been loaded
        self._transport = transport
        self._python = transport.python(environment)
        self._load = {
            "runtime": runtime,
            "artifact": transport.send(folder),
            "inputs": transport.send(inputs),
            "threads": threads,
        }

    @classmethod
    def of_artifact(cls, transport: Transport, artifact: Path, inputs: Path, threads: int) -> Self:
        manifest = read_json(artifact / "manifest.json")
        return cls(
            transport, artifact, inputs, threads, manifest["runtime"], manifest["environment"]
        )

    def outputs(self, samples: int | None = None) -> Iterator[Tensors]:
        """The outputs of each batch, as the device computes them."""
        with self._runner() as runner:
            self.versions = runner.ask("load", **self._load)["versions"]
            for message in _stream(runner, "infer", samples=samples):
                with np.load(io.BytesIO(message["payload"])) as packed:
                    yield dict(zip(message["names"], packed.values(), strict=True))

    def fetch_evidence(self, folder: Path) -> None:
        """Save what the runtime says that it executes."""
        with self._runner() as runner:
            runner.ask("load", **self._load)
            for message in _stream(runner, "inspect"):
                (folder / Path(message["file"]).name).write_bytes(message["payload"])

    def time(self, baseline: "Deployment | None", rounds: int, seconds: float) -> dict[str, Any]:
        with self._runner() as runner:
            sides = {"variant": self._side(), "baseline": baseline and baseline._side()}
            timing = runner.ask("measure", **sides, rounds=rounds, seconds=seconds)
        del timing["payload"]
        return timing

    def _side(self) -> Message:
        return {"python": self._python, "load": self._load}

    @contextmanager
    def _runner(self) -> Iterator[Runner]:
        try:
            with Runner(self._transport.start(runner_command(self._python))) as runner:
                yield runner
        except RunnerError as error:
            raise (Transient if error.passing else Failed)(str(error)) from None


def _stream(runner: Runner, task: str, **arguments: Any) -> Iterator[Message]:
    message = runner.ask(task, **arguments)
    while "done" not in message:
        yield message
        message = runner.receive()
