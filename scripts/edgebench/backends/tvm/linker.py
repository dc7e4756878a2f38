"""Finds the program that links TVM's object files. Light enough to call before any build."""

import os
import shutil

from edgebench.errors import Failed

DEFAULT_LINKERS = ("g++", "gcc", "clang++", "clang", "c++", "cc")


def find_linker() -> str | None:
    """The compiler driver that TVM would link with: $CXX, else $CC, else the first on $PATH."""
    chosen = _chosen_linker()
    candidates = (chosen,) if chosen else DEFAULT_LINKERS
    return next(filter(None, map(shutil.which, candidates)), None)


def require_linker() -> str:
    if linker := find_linker():
        return linker
    raise Failed(linker_obstacle())


def linker_obstacle() -> str | None:
    if find_linker():
        return None
    chosen = _chosen_linker()
    cause = f"$CXX or $CC names {chosen}, which was not found" if chosen else "none is on $PATH"
    return (
        f"TVM needs g++ or clang++ as its linker, but {cause}: "
        "install one (`apt install g++`) or point $CXX at it"
    )


def _chosen_linker() -> str | None:
    return os.environ.get("CXX") or os.environ.get("CC")
