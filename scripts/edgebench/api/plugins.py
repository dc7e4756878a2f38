"""Finds plug-ins through entry points, and names their heavy parts without importing them."""

import pkgutil
from collections.abc import Iterator, Mapping
from contextlib import suppress
from functools import cache
from typing import TYPE_CHECKING, Any, Generic, TypeVar

from edgebench import WORKFLOW
from edgebench.errors import ConfigError

if TYPE_CHECKING:
    from importlib.metadata import EntryPoint

T = TypeVar("T")

GROUP = "edgebench."


class Ref(str, Generic[T]):
    """`module` or `module:name`, which is a T. The Snakefile cannot import a toolchain, so it
    passes these on, and the job loads them in the toolchain's environment."""

    @property
    def module(self) -> str:
        return self.partition(":")[0]

    def load(self) -> T:
        return pkgutil.resolve_name(self)


@cache
def built_in() -> list["EntryPoint"]:
    """A checkout is not installed, so edgebench's own are declared in a file beside its code."""
    from importlib.metadata import Distribution  # slow to import, and no job needs it

    return list(Distribution.at(WORKFLOW / "scripts/edgebench").entry_points)


@cache
def installed() -> list["EntryPoint"]:
    """Those of other packages. A toolchain's environment has none: its job is given a `Ref`."""
    from importlib.metadata import distributions

    every = (each for package in distributions() for each in package.entry_points)
    return sorted((each for each in every if each.group.startswith(GROUP)), key=lambda e: e.name)


def discover(kind: str) -> dict[str, "EntryPoint"]:
    """The entry points of the group `edgebench.KIND` by name, edgebench's own first."""
    found: dict[str, EntryPoint] = {}
    for each in [*built_in(), *installed()]:
        if each.group == GROUP + kind:
            found.setdefault(each.name, each)
    return found


class Registry(Mapping[str, T]):
    """The plug-ins of one kind. Each loads when it is asked for, so that a broken one stops only
    a study that names it."""

    def __init__(self, kind: str, expected: Any) -> None:
        """`expected` is their class, or a protocol that can be checked at run time."""
        self._kind = kind
        self._expected = expected

    def __iter__(self) -> Iterator[str]:
        return iter(discover(self._kind))

    def __len__(self) -> int:
        return len(discover(self._kind))

    def __contains__(self, name: object) -> bool:
        return name in discover(self._kind)

    def __getitem__(self, name: str) -> T:
        entry = discover(self._kind)[name]
        where = f"{self._kind}.{name}: the plug-in {entry.value}"
        for other in installed():
            if (other.group, other.name) == (entry.group, name) and other.value != entry.value:
                raise ConfigError(f"{where} shares its name with {other.value}; uninstall one.")
        try:
            loaded = entry.load()
        except (Exception, SystemExit) as error:
            cause = " ".join(f"{type(error).__name__}: {error}".split()).rstrip(".")
            raise ConfigError(f"{where} does not load ({cause}).") from None
        if not isinstance(loaded, self._expected):
            found, expected = type(loaded).__name__, self._expected.__name__
            raise ConfigError(f"{where} has the type {found}, and must be a {expected}.")
        return loaded

    def ref(self, name: str) -> Ref[T]:
        return Ref(discover(self._kind)[name].value)

    @property
    def built_in(self) -> dict[str, T]:
        return {each.name: each.load() for each in built_in() if each.group == GROUP + self._kind}

    def loadable(self) -> dict[str, T]:
        found = {}
        for name in self:
            with suppress(ConfigError):
                found[name] = self[name]
        return found
