"""Finds plug-ins through entry points, and names their heavy parts without importing them."""

import pkgutil
from functools import cache
from importlib.metadata import Distribution, EntryPoint, entry_points
from pathlib import Path
from typing import Generic, TypeVar

from edgebench.errors import ConfigError

T = TypeVar("T")

# A checkout is not installed, so edgebench's own are declared in a file beside its code.
BUILT_IN = Distribution.at(Path(__file__).parents[1])


class Ref(str, Generic[T]):
    """`module` or `module:name`, which is a T. The Snakefile cannot import a toolchain, so it
    passes these on, and the job loads them in the toolchain's environment."""

    @property
    def module(self) -> str:
        return self.partition(":")[0]

    def load(self) -> T:
        return pkgutil.resolve_name(self)


@cache
def discover(kind: str) -> dict[str, EntryPoint]:
    """The entry points of the group `edgebench.KIND` by name, edgebench's own first."""
    group = f"edgebench.{kind}"
    installed = sorted(entry_points(group=group), key=lambda each: each.name)
    found: dict[str, EntryPoint] = {}
    for each in [*BUILT_IN.entry_points.select(group=group), *installed]:
        if (first := found.setdefault(each.name, each)).value != each.value:
            raise ConfigError(f"two {kind} are named {each.name!r}: {first.value} and {each.value}")
    return found
