"""What sudo lets this user run without a password, and the line that would allow more."""

import os
import re
from fnmatch import fnmatchcase
from typing import List, Tuple

from edgebench.agent.programs import Refused, is_root, locate, run
from edgebench.api.driver import Command, Setting
from edgebench.errors import Failed


def check(settings: List[Setting]) -> None:
    refused = _forbidden([command for each in settings for command in each.commands()])
    if refused:
        command = " ".join(refused[0])
        raise Failed(f"sudo would not run `{command}` without a password: {advice(settings)}")


def advice(settings: List[Setting]) -> str:
    """It names the user by number, which is no comment to sudo: a row's reason is passed on."""
    rules = {each.rule(command) for each in settings for command in each.commands()}
    line = f"#{os.getuid()} ALL=(root) NOPASSWD: {', '.join(sorted(rules))}"
    return f"with `sudo visudo -f /etc/sudoers.d/edgebench` on the device, add `{line}`"


def _forbidden(commands: List[Command]) -> List[Command]:
    """Those that `sudo -n` would refuse. Nothing is run but sudo's own listing."""
    if not commands or is_root():
        return []
    try:
        # Not `sudo -l COMMAND`, which also says yes to a command that needs a password.
        listing = run([locate("sudo"), "-n", "-l"])
    except Refused:
        return commands
    return [command for command in commands if not allows(listing, command)]


def allows(listing: str, command: Command) -> bool:
    """Whether the output of `sudo -l` allows a command without a password. The last match wins."""
    verdicts = [free for rule, free in _rules(listing) if _matches(rule, command)]
    return bool(verdicts) and verdicts[-1]


def _rules(listing: str) -> List[Tuple[str, bool]]:
    # Some versions wrap long lines, and indent the rest further.
    defaults, _, entries = re.sub(r"\n {8}", " ", listing).partition("may run the following")
    rules = []
    for users, specifications in re.findall(r"^ +\(([^):]*)[^)]*\) (.*)$", entries, re.MULTILINE):
        if not {"root", "ALL"}.intersection(re.split(r"[, ]+", users)):
            continue
        free = "!authenticate" in defaults
        for specification in re.split(r"(?<!\\), ", specifications):
            *tags, rule = specification.split(": ")
            free = "NOPASSWD" in tags or (free and "PASSWD" not in tags)
            rules.append((rule.lstrip("!").replace("\\", ""), free and not rule.startswith("!")))
    return rules


def _matches(rule: str, command: Command) -> bool:
    program, _, arguments = rule.partition(" ")
    if program == "ALL":
        return True
    pattern = program + "*" if program.endswith("/") else program
    # /bin and /sbin are often links into /usr.
    if not fnmatchcase(os.path.realpath(command[0]), os.path.realpath(pattern)):
        return False
    return not arguments or fnmatchcase(" ".join(command[1:]) or '""', arguments)
