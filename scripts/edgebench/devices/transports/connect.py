"""Chooses the transport for a job."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from edgebench.devices.transports.base import Transport
from edgebench.devices.transports.local import open_local
from edgebench.devices.transports.ssh.access import Access
from edgebench.devices.transports.ssh.transport import open_board


@contextmanager
def reach(access: Access | None, facts: dict[str, Any]) -> Iterator[Transport]:
    if access is None:
        with open_local(facts) as host:
            yield host
    else:
        with open_board(access) as board:
            board.claim(facts)
            yield board
