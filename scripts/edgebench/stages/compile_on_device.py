"""The `compile` stage of a backend whose artifacts can only be built where they will run."""

from pathlib import Path
from typing import Any

from edgebench.agent.channel import Message
from edgebench.devices.transports.base import Transport, save_chunk
from edgebench.devices.transports.connect import reach
from edgebench.stages import compile
from edgebench.stages.requests import CompileOnDeviceRequest


class DeviceWorkshop:
    def __init__(
        self, transport: Transport, manifest: dict[str, Any], conditions: Message | None = None
    ) -> None:
        self.conditions = conditions or {}
        self._transport = transport
        self._interpreter = transport.interpreter(manifest)

    def send(self, folder: Path) -> str:
        return self._transport.send(folder.absolute())

    def work(self, function: str, into: Path, room: int, **arguments: Any) -> dict[str, Any]:
        transport = self._transport
        transport.make_room(room)
        transport.ask("hire", interpreter=self._interpreter)
        request = {"task": "work", "function": function, "arguments": arguments}
        message = transport.ask("relay", request=request)
        while "done" not in message:
            save_chunk(message, into)
            message = transport.receive()
        transport.ask("stop")
        return message["result"]

    def measure(self, function: str, **arguments: Any) -> dict[str, Any]:
        threads, cpus, tuning = map(self.conditions.get, ("threads", "cpus", "tuning"))
        arguments["threads"] = threads
        request = {"task": "work", "function": function, "arguments": arguments}
        return self._transport.ask(
            "alone", side=self._interpreter, request=request, cpus=cpus, tuning=tuning
        )["result"]


def run(request: CompileOnDeviceRequest) -> None:
    with reach(request.access, request.facts) as transport:
        compile.run(request, DeviceWorkshop(transport, request.manifest, request.conditions))
