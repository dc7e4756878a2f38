"""Lets jobs import plug-ins.

A toolchain's environment must not see the user's site-packages, which would hide its locked
packages. It gets a folder of links instead, one to each plug-in's package.
"""

import hashlib
from contextlib import suppress
from importlib.util import find_spec
from itertools import accumulate
from pathlib import Path

from edgebench.api import plugins


def link_plugins(cache: Path) -> Path | None:
    """That folder, if any plug-in is installed."""
    packages: dict[str, Path] = {}
    for each in plugins.installed():
        with suppress(Exception):  # a study that names it hears why it does not load
            packages |= _package_of(each.module)
    packages.pop("edgebench", None)
    key = hashlib.sha256(repr(sorted(packages.items())).encode()).hexdigest()[:16]
    folder = cache / f"plugins-{key}"
    for path, package in packages.items():
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        with suppress(FileExistsError):
            (folder / path).symlink_to(package)
    return folder if packages else None


def _package_of(module: str) -> dict[str, Path]:
    """The outermost package around a module that is no namespace, or else the module itself, by
    the path from which it is imported. An editable install may keep it under any name."""
    for name in accumulate(module.split("."), "{}.{}".format):
        if (spec := find_spec(name)) and spec.origin:
            path, file = name.replace(".", "/"), Path(spec.origin).absolute()
            return {path: file.parent} if spec.submodule_search_locations else {f"{path}.py": file}
    return {}
