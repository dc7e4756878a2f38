"""A model in a runtime on a device, seen from the host."""

import io
from collections.abc import Iterator
from pathlib import Path
from typing import Any, Self

import numpy as np

from edgebench.agent.channel import Message
from edgebench.agent.feeds import DESCRIPTION, Feeds
from edgebench.api.tensors import Tensors
from edgebench.devices.transports.base import Transport, save_chunk
from edgebench.devices.transports.bundles import Parcel
from edgebench.errors import Unsupported
from edgebench.files import read_json


# A test set on its way to a device. Each shard goes when it is needed, unless it is there.
class Inputs:
    def __init__(self, transport: Transport, folder: Path) -> None:
        self._transport = transport
        self._source = folder
        # Named alike, so that only their content tells them apart.
        self._shards = {
            name: Parcel.of_file(folder / name, "shard.npy", sha256)
            for name, sha256 in read_json(folder / DESCRIPTION)["sha256"].items()
        }
        transport.expect(self._shards.values())
        description = transport.send_file(Parcel.of_file(folder / DESCRIPTION, DESCRIPTION))
        self.folder = str(Path(description).parent)

    def send(self, shard: str, pin: bool = False) -> str:
        return self._transport.send_file(self._shards[shard], pin)

    def send_for_timing(self) -> dict[str, str]:
        """Beforehand, since nothing may cross the link during a measurement."""
        sent = {}

        def locate(shard: str) -> Path:
            sent[shard] = self.send(shard, pin=True)
            return self._source / shard

        Feeds(self._source, locate).for_timing()
        return sent


class Deployment:
    def __init__(
        self,
        transport: Transport,
        folder: Path,
        manifest: dict[str, Any],
        inputs: Inputs,
        threads: int | None = None,
        cpus: list[int] | None = None,
    ) -> None:
        """`manifest` names the `runtime` and its `environment`."""
        self.versions: dict[str, str] = {}  # the runtime's, once it has been loaded
        self._transport = transport
        self._manifest = manifest
        self._inputs = inputs
        self._cpus = cpus
        self._interpreter = transport.interpreter(manifest)
        self._load = {
            "runtime": manifest["runtime"],
            "artifact": transport.send(folder, without=manifest.get("records", ())),
            "inputs": inputs.folder,
            "threads": threads,
        }

    @classmethod
    def of_artifact(
        cls, transport: Transport, artifact: Path, inputs: Inputs, device: dict[str, Any]
    ) -> Self:
        manifest = read_json(artifact / "manifest.json")
        return cls(transport, artifact, manifest, inputs, device["threads"], device["cpus"])

    def outputs(self, samples: int | None = None) -> Iterator[Tensors]:
        """The outputs of each batch, as the device computes them."""
        for message in self._stream("infer", samples=samples):
            with np.load(io.BytesIO(message["payload"])) as packed:
                yield dict(zip(message["names"], packed.values(), strict=True))

    def fetch_evidence(self, folder: Path, task: str = "inspect") -> None:
        """Save what the runtime says that it executes, or under `profile` how fast."""
        self._make_room()
        for message in self._stream(task):
            save_chunk(message, folder)

    def profile(
        self, evidence: Path, tuning: Message | None, command: list[str] | None, kept: Path
    ) -> Message:
        """Save the profiler's files, and in `kept` the command's. Returns the settings in force."""
        self._make_room()
        message = self._transport.ask(
            "alone",
            side=self.side(self._inputs.send_for_timing()),
            request={"task": "profile"},
            cpus=self._cpus,
            tuning=tuning,
            command=command,
        )
        while "done" not in message:
            if "kept" in message:
                save_chunk(message | {"file": message["kept"]}, _folder_for(message["kept"], kept))
            else:
                save_chunk(message, evidence)
            message = self._transport.receive()
        if "unsupported" in message:
            raise Unsupported(message["unsupported"])
        return message["settings"]

    def side(self, shards: dict[str, str]) -> Message:
        """All that the device needs to start a worker."""
        return {**self._interpreter, "load": {**self._load, "shards": shards}}

    def _make_room(self) -> None:
        # A runtime may write the model out again, and wider than it was stored.
        self._transport.make_room(2 * sum(f["bytes"] for f in self._manifest["files"].values()))

    def _stream(self, task: str, **arguments: Any) -> Iterator[Message]:
        """The messages of one task, from a worker of its own."""
        transport = self._transport
        self.versions = transport.ask("start", side=self.side({}), cpus=self._cpus)["versions"]
        message = transport.ask("relay", request={"task": task, **arguments})
        while "done" not in message:
            if "need" in message:
                path = self._inputs.send(message["need"])
                message = transport.ask("relay", request={"task": "go on", "path": path})
            else:
                yield message
                message = transport.receive()
        transport.ask("stop")


def _folder_for(file: str, root: Path) -> Path:
    """Within `root`, whatever the device calls the file."""
    folder = root.joinpath(*(part for part in Path(file).parent.parts if part.strip("./")))
    folder.mkdir(parents=True, exist_ok=True)
    return folder
