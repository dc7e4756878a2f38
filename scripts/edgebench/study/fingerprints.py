"""Hashes of what Snakemake does not watch: imported code, locks, and the user's files."""

import hashlib
import os
import re
from collections.abc import Iterable
from functools import cache
from pathlib import Path

from edgebench.data.listing import files_under, is_image, is_text
from edgebench.stage.environments import SCRIPTS, lock_file

IMPORT = re.compile(r"^\s*(?:from|import) ([\w.]+)(?: import (\([^)]*\)|.*))?", re.M)


def digest(parts: Iterable[object]) -> str:
    return hashlib.sha256(repr(list(parts)).encode()).hexdigest()[:16]


@cache
def of_code(modules: tuple[str, ...], environments: tuple[str, ...]) -> str:
    """Of these modules, all of edgebench that they import, and these environments' locks."""
    files = _with_imports((file for name in modules for file in _files_of(name, SCRIPTS)), SCRIPTS)
    return digest(map(_of_content, [*files, *map(lock_file, environments)]))


@cache
def of_user_path(path: Path) -> str:
    """Of a file, or a folder's images and YOLO labels. The change time shows an older copy."""
    if path.suffix == ".py":
        return digest(map(_of_content, _with_imports([path], SCRIPTS, path.parent)))
    if not path.is_dir():
        return digest([_status(path)])
    watched = (name for name in files_under(path) if is_image(name) or is_text(name))
    return digest(_status(path / name) for name in watched)


def _status(file: Path) -> tuple[object, ...]:
    status = file.stat() if file.exists() else os.lstat(file)
    return str(file), status.st_size, status.st_mtime_ns, status.st_ctime_ns


@cache
def _of_content(file: Path) -> str:
    return hashlib.sha256(file.read_bytes()).hexdigest()


def _with_imports(roots: Iterable[Path], *folders: Path) -> list[Path]:
    found = list(dict.fromkeys(roots))
    for file in found:  # grows as it is read
        found += [imported for imported in _imports(file, folders) if imported not in found]
    return found


@cache
def _imports(file: Path, folders: tuple[Path, ...]) -> list[Path]:
    modules = []
    for package, names in IMPORT.findall(file.read_text(encoding="utf-8", errors="replace")):
        modules += [package, *(f"{package}.{name}" for name in re.findall(r"\w+", names))]
    found = (each for name in modules for folder in folders for each in _files_of(name, folder))
    return list(dict.fromkeys(found))


@cache
def _files_of(module: str, folder: Path) -> list[Path]:
    stem = folder.joinpath(*module.split("."))
    return [file for file in (Path(f"{stem}.py"), stem / "__init__.py") if file.is_file()]
