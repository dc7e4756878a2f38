"""A device's entry in the config."""

import os
import re
import shlex
import shutil
from pathlib import Path
from typing import Any

from humanfriendly import parse_timespan

from edgebench.backends.registry import BASELINE
from edgebench.devices.transports.ssh.access import Access
from edgebench.errors import ConfigError
from edgebench.study.config import existing_path
from edgebench.study.entities import Device

HOST = "local"
DEFAULT_PYTHON = "python3"
DEFAULT_WORKDIR = "~/.edgebench"
NEED_SSH = ("port", "identity", "ssh_options", "workdir")
NEED_BOARD = {"power_mode": "jetson", "accelerator_mhz": "ti"}
# A device has the study's, unless it gives its own.
APPLICATION = ("end_to_end", "background_command", "sustained", "scenario")
TAKES_A_VALUE = r"-[46AaCfGgKkMNnqsTtVvXxYy]*[BbcDEeFIiJLlmOoPpQRSWw]"
TAKES_A_FILE = ("-E", "-F", "-i")
TRUSTS_ANY_HOST = re.compile(
    r"""StrictHostKeyChecking[\s="]+(no|off|false)\b|NoHostAuthenticationForLocalhost[\s="]+(y|t)"""
    r"""|UserKnownHostsFile[\s="]+/dev/null""",
    re.IGNORECASE,
)


def build_device(
    name: str,
    entry: dict[str, Any],
    timeouts: dict[str, float],
    folders: list[Path],
    baseline: dict[str, str] = BASELINE,
) -> Device:
    where, board = f"devices.{name}", entry.get("board", "linux")
    _refuse_misplaced_keys(name, entry, board)
    return Device(
        access=_access(where, entry, folders) if "ssh" in entry else None,
        own_python=_own_python(where, entry, folders),
        board=board,
        emulated=entry.get("emulated"),
        threads=entry.get("threads"),
        cpus=_cpus(f"{where}.cpus", entry["cpus"]) if "cpus" in entry else None,
        tuning={
            "board": board,
            "pin_clocks": entry.get("pin_clocks", False),
            **{key: entry.get(key) for key in NEED_BOARD},
        },
        sensing={"board": board, "power_command": entry.get("power_command")},
        profile_command=_profile_command(where, entry),
        peaks=entry.get("peaks", {}),
        backends=entry["backends"],
        precisions=entry["precisions"],
        baseline=baseline | entry.get("baseline", {}),
        timeouts=timeouts,
        application=_application(entry),
    )


def _application(entry: dict[str, Any]) -> dict[str, Any]:
    asked = {key: entry[key] for key in APPLICATION if entry.get(key)}
    if "sustained" in asked:
        asked["sustained"] = parse_timespan(str(asked["sustained"]))
    return asked


def _refuse_misplaced_keys(name: str, entry: dict[str, Any], board: str) -> None:
    if name == HOST and "ssh" in entry:
        raise ConfigError(f"devices.{name}.ssh: `{HOST}` is this machine; give the board a name.")
    for key in NEED_SSH:
        if key in entry and "ssh" not in entry:
            raise ConfigError(f"devices.{name}.{key}: this is for a board; add `ssh: user@host`.")
    for key, kind in NEED_BOARD.items():
        if key in entry and board != kind:
            raise ConfigError(f"devices.{name}.{key}: this needs `board: {kind}`.")


def _profile_command(where: str, entry: dict[str, Any]) -> list[str] | None:
    if (command := entry.get("profile_command")) is None:
        return None
    try:
        words = shlex.split(command) if isinstance(command, str) else command
    except ValueError as error:
        cause = f"it cannot be split into words: {str(error).lower()}"
        raise ConfigError(f"{where}.profile_command: {cause}.") from None
    if not (words and words[0]):
        raise ConfigError(f"{where}.profile_command: it names no program.")
    return words


def _own_python(where: str, entry: dict[str, Any], folders: list[Path]) -> str | None:
    if "ssh" in entry or "python" not in entry:
        return None
    if "/" not in entry["python"] and (found := shutil.which(entry["python"])):
        return found
    # Not resolved: a virtual environment's Python is a link.
    return str(existing_path(entry["python"], folders, f"{where}.python").absolute())


def _access(where: str, entry: dict[str, Any], folders: list[Path]) -> Access:
    if port := re.fullmatch(r"([^:]+):(\d+)", entry["ssh"]):
        raise ConfigError(f"{where}.ssh: write `ssh: {port[1]}` and `port: {port[2]}`.")
    if ":" in entry.get("workdir", ""):
        raise ConfigError(f"{where}.workdir: Python cannot import from a path with a colon.")
    identity = entry.get("identity")
    return Access(
        ssh=entry["ssh"],
        port=entry.get("port"),
        identity=identity and str(existing_path(identity, folders, f"{where}.identity")),
        options=_ssh_arguments(f"{where}.ssh_options", entry.get("ssh_options", [])),
        python=re.sub(r"^\$(HOME|\{HOME\})/", "~/", entry.get("python", DEFAULT_PYTHON)),
        workdir=entry.get("workdir", DEFAULT_WORKDIR),
    )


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


def _cpus(where: str, cpus: int | str | list[int]) -> list[int]:
    """A list, or text as taskset takes it: 0,4-7."""
    if isinstance(cpus, list):
        return sorted(cpus)
    numbers: set[int] = set()
    for part in str(cpus).split(","):
        first, _, last = part.partition("-")
        if int(last or first) < int(first):
            raise ConfigError(f"{where}: {part.strip()} runs backwards.")
        numbers.update(range(int(first), int(last or first) + 1))
    return sorted(numbers)
