"""A board's entry in the config, as arguments of `ssh`."""

import hashlib
import os
import re
import shlex
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from edgebench.errors import ConfigError

DEFAULT_PYTHON = "python3"
DEFAULT_WORKDIR = "~/.edgebench"
# ssh keeps the first value that it is given, so the user's options go between these two.
REQUIRED = ("BatchMode=yes", "RequestTTY=no", "RemoteCommand=none", "ClearAllForwardings=yes")
USUAL = ("ConnectTimeout=8", "ServerAliveInterval=5", "ServerAliveCountMax=6", "ForwardX11=no")
TAKES_A_VALUE = r"-[46AaCfGgKkMNnqsTtVvXxYy]*[BbcDEeFIiJLlmOoPpQRSWw]"
TAKES_A_FILE = ("-E", "-F", "-i")
TRUSTS_ANY_HOST = re.compile(
    r"""StrictHostKeyChecking[\s="]+(no|off|false)\b|NoHostAuthenticationForLocalhost[\s="]+(y|t)"""
    r"""|UserKnownHostsFile[\s="]+/dev/null""",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class SshConfig:
    ssh: str
    port: int | None
    identity: str | None
    options: list[str]  # arguments of ssh
    python: str
    workdir: str
    driver: str

    KEYS = ("port", "identity", "ssh_options", "workdir")  # of an entry, that need `ssh`

    @classmethod
    def from_entry(
        cls, where: str, entry: dict[str, Any], driver: str, find_path: Callable[..., Path]
    ) -> Self:
        if port := re.fullmatch(r"([^:]+):(\d+)", entry["ssh"]):
            raise ConfigError(f"{where}.ssh: write `ssh: {port[1]}` and `port: {port[2]}`.")
        if ":" in entry.get("workdir", ""):
            raise ConfigError(f"{where}.workdir: Python cannot import from a path with a colon.")
        identity = entry.get("identity")
        return cls(
            ssh=entry["ssh"],
            port=entry.get("port"),
            identity=identity and str(find_path(identity, where=f"{where}.identity")),
            options=_ssh_arguments(f"{where}.ssh_options", entry.get("ssh_options", [])),
            python=re.sub(r"^\$(HOME|\{HOME\})/", "~/", entry.get("python", DEFAULT_PYTHON)),
            workdir=entry.get("workdir", DEFAULT_WORKDIR),
            driver=driver,
        )

    @property
    def login(self) -> str:
        """Entries that log in the same way share it, and a connection."""
        login = (self.ssh, self.port, self.identity, self.options)
        return hashlib.sha256(repr(login).encode()).hexdigest()[:12]

    def command(self, sharing: list[str], arguments: list[str]) -> list[str]:
        """Runs the board's Python with these arguments."""
        command = ["ssh", *_as_options(REQUIRED), *self.options, *_as_options(USUAL), *sharing]
        if self.port:
            command += ["-p", str(self.port)]
        if self.identity:
            command += ["-i", self.identity, "-o", "IdentitiesOnly=yes"]
        remote = f"exec {_quoted_path(self.python)} {shlex.join(arguments)}"
        return [*command, "--", self.ssh, remote]


def _ssh_arguments(where: str, options: list[str] | dict[str, Any]) -> list[str]:
    """From a mapping of ssh_config's keywords, or a list of `Keyword=value` and ssh's own flags."""
    if isinstance(options, dict):
        options = [f"{keyword}={_ssh_value(value)}" for keyword, value in options.items()]
    arguments: list[str] = []
    awaits_value = False
    for option in options:
        if not awaits_value and re.match(f"{TAKES_A_VALUE} ", option):
            arguments += option.split(maxsplit=1)
        else:
            arguments += [option] if awaits_value or option.startswith("-") else ["-o", option]
        awaits_value = not awaits_value and bool(re.fullmatch(TAKES_A_VALUE, option))
    if awaits_value:
        raise ConfigError(f"{where}: {options[-1]} needs a value.")
    if trusting := next(filter(TRUSTS_ANY_HOST.search, arguments), None):
        raise ConfigError(
            f"{where}: {trusting!r} switches off the check of the board's host key; "
            "connect once with `ssh` to accept it, or use StrictHostKeyChecking=accept-new."
        )
    return [
        os.path.expanduser(os.path.expandvars(each)) if flag in TAKES_A_FILE else each  # noqa: PTH111
        for flag, each in zip(["", *arguments], arguments, strict=False)
    ]


def _ssh_value(value: object) -> object:
    """YAML takes yes and no for true and false."""
    return ("yes" if value else "no") if isinstance(value, bool) else value


def _as_options(settings: tuple[str, ...]) -> list[str]:
    return [word for setting in settings for word in ("-o", setting)]


def _quoted_path(path: str) -> str:
    return f"~/{shlex.quote(path[2:])}" if path.startswith("~/") else shlex.quote(path)
