"""The `compile` stage of a backend whose artifacts can only be built where they will run."""

from pathlib import Path
from typing import Any

from edgebench.agent.channel import Message
from edgebench.api.facts import RunConditions
from edgebench.api.manifest import RuntimeSpec
from edgebench.devices.connection import Connection, connect, save_chunk
from edgebench.stages import compile
from edgebench.stages.requests import CompileOnDeviceRequest


class DeviceBuilder:
    def __init__(
        self, connection: Connection, manifest: RuntimeSpec, conditions: RunConditions | None = None
    ) -> None:
        self.conditions = conditions
        self._connection = connection
        self._interpreter = connection.interpreter(manifest)

    def send(self, folder: Path) -> str:
        return self._connection.send(folder.absolute())

    def work(self, function: str, into: Path, room: int, **arguments: Any) -> dict[str, Any]:
        connection = self._connection
        connection.make_room(room)
        connection.session.spawn(self._able_to_call(function))
        message = connection.worker.work(function, arguments)
        while "done" not in message:
            save_chunk(message, into)
            message = connection.receive()
        connection.session.stop()
        return message["result"]

    def measure(self, function: str, **arguments: Any) -> dict[str, Any]:
        asked = self.conditions or RunConditions(threads=None, cpus=None, clocks={})
        worker = self._connection.isolated_worker(
            self._able_to_call(function), asked["cpus"], asked["clocks"]
        )
        return worker.work(function, arguments | {"threads": asked["threads"]})["result"]

    def _able_to_call(self, function: str) -> Message:
        return self._connection.with_plugins(self._interpreter, [function])


def run(request: CompileOnDeviceRequest) -> None:
    with connect(request.transport, request.facts) as connection:
        compile.run(request, DeviceBuilder(connection, request.manifest, request.conditions))
