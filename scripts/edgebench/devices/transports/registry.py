"""The one place that chooses a device's transport."""

from collections.abc import Callable, Collection
from pathlib import Path
from typing import Any

from edgebench.api.transport import Settings, Transport
from edgebench.devices.transports.local import Local
from edgebench.devices.transports.ssh import Ssh
from edgebench.errors import ConfigError

HOST = "local"


def from_entry(
    name: str, entry: dict[str, Any], driver: str, find_path: Callable[..., Path]
) -> Transport:
    """Of a device in the config."""
    where, kind = f"devices.{name}", _kind(entry)
    if name == HOST and kind is not Local:
        raise ConfigError(f"{where}.ssh: `{HOST}` is this machine; give the board a name.")
    for key in Ssh.KEYS:
        if key in entry and kind is not Ssh:
            raise ConfigError(f"{where}.{key}: this is for a board; add `ssh: user@host`.")
    return kind.from_entry(where, entry, driver, find_path)


def from_settings(settings: Settings | None) -> Transport:
    """Without any, it is the host."""
    return _kind(settings)(**settings) if settings else Local()


def _kind(keys: Collection[str]) -> type[Ssh] | type[Local]:
    return Ssh if "ssh" in keys else Local
