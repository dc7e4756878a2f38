"""A board's entry in the config, as arguments of `ssh`."""

import hashlib
import shlex
from typing import TypedDict


class Access(TypedDict):
    ssh: str
    port: int | None
    identity: str | None
    options: list[str]  # arguments of ssh
    python: str
    workdir: str


# ssh keeps the first value that it is given, so the user's options go between these two.
REQUIRED = ("BatchMode=yes", "RequestTTY=no", "RemoteCommand=none", "ClearAllForwardings=yes")
USUAL = ("ConnectTimeout=8", "ServerAliveInterval=5", "ServerAliveCountMax=6", "ForwardX11=no")


def ssh_command(access: Access, sharing: list[str], arguments: list[str]) -> list[str]:
    """Runs the board's Python with these arguments."""
    command = ["ssh", *_as_options(REQUIRED), *access["options"], *_as_options(USUAL), *sharing]
    if access["port"]:
        command += ["-p", str(access["port"])]
    if access["identity"]:
        command += ["-i", access["identity"], "-o", "IdentitiesOnly=yes"]
    remote = f"exec {_quoted_path(access['python'])} {shlex.join(arguments)}"
    return [*command, "--", access["ssh"], remote]


def login_name(access: Access) -> str:
    """Entries that log in the same way share it, and a connection."""
    login = (access["ssh"], access["port"], access["identity"], access["options"])
    return hashlib.sha256(repr(login).encode()).hexdigest()[:12]


def address(access: Access) -> tuple[str, int | None]:
    return access["ssh"].rpartition("@")[2], access["port"]


def _as_options(settings: tuple[str, ...]) -> list[str]:
    return [word for setting in settings for word in ("-o", setting)]


def _quoted_path(path: str) -> str:
    return f"~/{shlex.quote(path[2:])}" if path.startswith("~/") else shlex.quote(path)
