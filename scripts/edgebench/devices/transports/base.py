"""How a stage reaches a device: through a session that runs there."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Iterable
from pathlib import Path
from typing import Any

from edgebench.agent.channel import Message, Runner
from edgebench.devices.transports.bundles import Parcel


class Transport(ABC):
    def __init__(self, session: Runner) -> None:
        self._session = session

    def ask(self, task: str, **arguments: Any) -> Message:
        """`agent.session` has the tasks."""
        self._session.tell(task, **arguments)
        return self.receive()

    def receive(self) -> Message:
        return self._session.receive()

    def interpreter(self, manifest: dict[str, Any], modules: Iterable[str] = ()) -> Message:
        """The `python` on the device that has an artifact's runtime, and any `path` it needs.
        `modules` are any others that the worker will load by name."""
        named = manifest.get("python")
        found = {"python": named} if named else self.usual_interpreter(manifest)
        return self.with_plugins(found, [manifest["runtime"], *modules])

    def with_plugins(self, interpreter: Message, modules: Iterable[str]) -> Message:
        """So that it can import these, where they are another package's. On the host it can."""
        return interpreter

    @abstractmethod
    def usual_interpreter(self, manifest: dict[str, Any]) -> Message:
        """For a backend that names no Python of its own."""

    @abstractmethod
    def send(self, folder: Path, without: Collection[str] = ()) -> str:
        """Make a folder readable on the device, and return its path there."""

    @abstractmethod
    def send_file(self, parcel: Parcel, pin: bool = True) -> str:
        """The same for one file. Unless pinned, it may have to make room for the next."""

    @abstractmethod
    def expect(self, parcels: Iterable[Parcel]) -> None:
        """Name the data set's shards, which a small disk keeps rather than anything else."""

    @abstractmethod
    def make_room(self, size: int) -> None:
        """For what a worker is about to write."""


def save_chunk(message: Message, folder: Path) -> None:
    """Of a file that a worker sends."""
    with (folder / Path(message["file"]).name).open("ab") as file:
        file.write(message.get("payload", b""))
