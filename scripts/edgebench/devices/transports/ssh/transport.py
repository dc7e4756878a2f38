"""A device that is reached over SSH."""

from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from edgebench.agent.channel import Message, Runner
from edgebench.devices import runtimes
from edgebench.devices.transports.base import Transport
from edgebench.devices.transports.bundles import Parcel, device_side_code
from edgebench.devices.transports.ssh.access import Access
from edgebench.devices.transports.ssh.connection import connect
from edgebench.engine.environments import SCRIPTS, import_path
from edgebench.engine.fingerprints import code_of
from edgebench.engine.locks import off_the_host, waiting
from edgebench.errors import Transient


class Board(Transport):
    def __init__(self, session: Runner, access: Access) -> None:
        super().__init__(session)
        self._access = access

    def receive(self) -> Message:
        with off_the_host():
            message = super().receive()
            while "waiting" in message:
                with waiting(f"{message['waiting']} on {self._access['ssh']}"):
                    super().receive()  # sent when the wait is over
                message = super().receive()
            return message

    def probe(self, board: str, modules: list[str]) -> Message:
        return self.ask("probe", board=board, modules=modules, workdir=self._access["workdir"])

    def claim(self, facts: dict[str, Any]) -> None:
        """Wait for the board, and see that it is still the one that `facts` describe."""
        self.ask("claim", workdir=self._access["workdir"])
        code = self._deliver(Parcel.of_folder(SCRIPTS, device_side_code()), "edgebench's runner")
        self._python = self.ask("settle", code=code)["python"]
        self._facts = self.probe(facts["board"], list(facts["runtimes"]))["facts"]
        for name, found in self._facts.items():
            if found != facts.get(name):
                raise Transient(
                    f"the board's {name} is now {found}, and was {facts.get(name)} when probed"
                )

    def usual_interpreter(self, manifest: dict[str, Any]) -> Message:
        runtime = runtimes.of_manifest(manifest, self._facts)
        print(f"using {runtime}")
        built_with = manifest.get("built_with") or {runtime.module: runtime.version}
        return self.install(runtime) | {"complaints": runtime.complaints(built_with)}

    def with_plugins(self, interpreter: Message, modules: Iterable[str]) -> Message:
        files = [file for file in code_of(modules) if not file.is_relative_to(SCRIPTS)]
        if not files:
            return interpreter
        code = self._deliver(Parcel.of_folder(import_path()[-1], files), "a plug-in's code")
        return interpreter | {"path": [code, *interpreter.get("path", [])]}

    def install(self, runtime: runtimes.Choice) -> Message:
        path = [self.send(runtime.folder)] if runtime.folder else []
        return {"python": self._python, "path": path}

    def send(self, folder: Path, without: Collection[str] = ()) -> str:
        files = filter(Path.is_file, folder.rglob("*"))
        wanted = [file for file in files if str(file.relative_to(folder)) not in without]
        return self._deliver(Parcel.of_folder(folder, wanted), str(folder))

    def send_file(self, parcel: Parcel, pin: bool = True) -> str:
        return f"{self._deliver(parcel, str(parcel.files[0]), pin)}/{parcel.listing[0][0]}"

    def expect(self, parcels: Iterable[Parcel]) -> None:
        self.ask("expect", digests=[parcel.digest for parcel in parcels])

    def make_room(self, size: int) -> None:
        self.ask("make_room", size=size)

    def _deliver(self, parcel: Parcel, what: str, pin: bool = True) -> str:
        if path := self.ask("find", digest=parcel.digest, size=parcel.size, pin=pin)["path"]:
            return path
        print(f"sending {parcel.size:,} bytes: {what}")
        reply = self.ask("receive", digest=parcel.digest, listing=parcel.listing)
        for chunk in parcel.chunks():
            reply = self.ask("chunk", payload=chunk)
        return reply["path"]


@contextmanager
def open_board(access: Access, limit_s: float | None = None) -> Iterator[Board]:
    """Writes nothing and takes no lock, until it is claimed."""
    with connect(access, limit_s) as session:
        yield Board(session, access)
