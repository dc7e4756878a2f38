"""Hashes of what Snakemake does not watch: imported code, locks, and the user's files."""

import hashlib
import re
from collections.abc import Iterable, Iterator
from functools import cache
from pathlib import Path

from edgebench.engine.environments import SCRIPTS, import_path, lock_file
from edgebench.engine.stamps import size_and_times, stamp
from edgebench.files import sha256_of
from edgebench.listing import files_under, folders_in, is_image, is_text

IMPORT = re.compile(r"^\s*(?:from (\.*)([\w.]*) )?import (\([^)]*\)|.*)", re.M)
# Declares every stage's fields, whose values each job tracks for itself.
REQUESTS = SCRIPTS / "edgebench/stages/requests.py"
LOCK_FILES = (".in", ".txt")
FOR_TYPES_ONLY = re.compile(r"^if TYPE_CHECKING:.*\n(?:[ \t].*\n|\n)*", re.M)


def with_imports(roots: Iterable[Path], *folders: Path) -> list[Path]:
    """These files, and all that they reach among the modules under `folders`."""
    found = list(dict.fromkeys(roots))
    for file in found:  # grows as it is read
        found += [imported for imported in _imports(file, folders) if imported not in found]
    return found


def code_of(modules: Iterable[str]) -> list[Path]:
    """The files of these modules or `Ref`s, and all that they import of ours and of plug-ins."""
    folders = import_path()
    names = [each.partition(":")[0] for each in modules]
    roots = (file for name in names for folder in folders for file in files_of(name, folder))
    return with_imports(roots, *folders)


@cache
def files_of(module: str, folder: Path) -> list[Path]:
    """The module's own, and those of the packages around it."""
    parts = module.split(".")
    packages = (
        folder.joinpath(*parts[:depth], "__init__.py") for depth in range(1, len(parts) + 1)
    )
    return list(filter(Path.is_file, [*packages, Path(f"{folder.joinpath(*parts)}.py")]))


@cache
def _imports(file: Path, folders: tuple[Path, ...]) -> list[Path]:
    return [each for each in dict.fromkeys(_candidates(file, folders)) if each != REQUESTS]


def _candidates(file: Path, folders: tuple[Path, ...]) -> Iterator[Path]:
    code = FOR_TYPES_ONLY.sub("", file.read_text(encoding="utf-8", errors="replace"))
    for dots, package, names in IMPORT.findall(code):
        roots = file.parents[len(dots) - 1 : len(dots)] if dots else folders
        listed = re.findall(r"\w[\w.]*", re.sub(r"#.*", "", names))
        for module in filter(
            None, [package, *(f"{package}.{name}".lstrip(".") for name in listed)]
        ):
            for root in roots:
                yield from files_of(module, root)


def digest(parts: Iterable[object]) -> str:
    return hashlib.sha256(repr(list(parts)).encode()).hexdigest()[:16]


@cache
def of_code(modules: tuple[str, ...], environments: tuple[str, ...]) -> str:
    code = code_of(modules)
    # Each plug-in's package is behind a link.
    theirs = (file for file in code if not file.is_relative_to(SCRIPTS))
    packages = dict.fromkeys(next(filter(Path.is_symlink, f.parents), None) for f in theirs)
    data = [_of_data(each) for each in packages if each and import_path()[-1] in each.parents]
    return digest([*map(of_content, [*code, *map(lock_file, environments)]), *data])


@cache
def _of_data(package: Path) -> str:
    """A plug-in's tables and libraries, to which no import leads. Its locks count by themselves."""
    files = {package / name for name in files_under(package) if not name.endswith((".py", ".pyc"))}
    locks = {
        each.with_suffix(kind) for each in files if each.suffix == ".in" for kind in LOCK_FILES
    }
    return digest((str(each.relative_to(package)), stamp(each)) for each in sorted(files - locks))


@cache
def of_user_path(path: Path, holds_images: bool = False) -> str:
    """Of a file, or a folder's files. Beside images, only YOLO labels count."""
    if path.suffix == ".py":
        return digest(map(of_content, with_imports([path], *import_path(), path.parent)))
    if not path.is_dir():
        return digest([str(path), size_and_times(path)])
    # Ultralytics writes its cache among the labels.
    names = (name for name in files_under(path) if not name.endswith(".cache"))
    watched = (path / name for name in names if not holds_images or is_image(name) or is_text(name))
    # An empty folder takes a class index too.
    return digest([folders_in(path), *((str(each), size_and_times(each)) for each in watched)])


@cache
def of_content(file: Path) -> str:
    return sha256_of(file)
