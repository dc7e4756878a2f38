"""The versions in the locks, which are known before any environment is built."""

import re

from edgebench.engine.environments import lock_file

PIN = re.compile(r"^([\w.-]+)==(\S+)(?: ; (.*?))? \\$", re.M)
ASKED_FOR = re.compile(r"^\w[\w.-]*", re.M)


def locked_versions(environment: str) -> dict[str, str]:
    from packaging.markers import Marker  # not in every toolchain's environment

    pins = PIN.findall(lock_file(environment).read_text())
    return {name: version for name, version, when in pins if not when or Marker(when).evaluate()}


def tool_versions(environment: str) -> dict[str, str]:
    """Of the packages that the environment is for, and of numpy; not of all that they need."""
    asked = {"numpy", *ASKED_FOR.findall(lock_file(environment).with_suffix(".in").read_text())}
    return {name: each for name, each in locked_versions(environment).items() if name in asked}
