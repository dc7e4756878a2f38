"""A way to start the agent on a device. What is then said to it is the same for every way."""

from collections.abc import Mapping
from contextlib import AbstractContextManager
from typing import Any, Protocol

Settings = dict[str, Any]  # a transport as JSON, for its jobs


class Link(Protocol):
    """To a running `agent.session`. Both methods raise `Transient` once it is lost."""

    def tell(self, task: str, *arguments: Any, **keywords: Any) -> None: ...

    def receive(self) -> dict[str, Any]: ...


class Transport(Protocol):
    @property
    def is_host(self) -> bool:
        """Whether the device runs the workflow too, and so shares its files, cores and locks."""

    @property
    def label(self) -> str:
        """For the user's terminal. It may hold a login."""

    @property
    def machine(self) -> str:
        """The same for all entries of one machine, whose jobs take turns."""

    @property
    def python(self) -> str | None:
        """The user's choice. On the host, its runtimes come before the workflow's."""

    @property
    def workdir(self) -> str | None:
        """Where the device stores what is sent to it. The host needs none."""

    @property
    def driver(self) -> str:
        """That of its board, which the agent loads by this name."""

    def settings(self) -> Settings: ...

    def private_texts(self, withheld: str) -> Mapping[str, str]:
        """What its errors may repeat of the way to the device, each with what to say instead."""

    def prepare(self) -> None:
        """Called as a run starts, in the process that outlives its jobs."""

    def start_agent(self, limit_s: float | None = None) -> AbstractContextManager[Link]:
        """A job logs what the device prints. A probe, which has `limit_s` in all, keeps quiet."""
