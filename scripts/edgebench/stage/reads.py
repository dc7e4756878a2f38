"""Which of the files that a user's function touches its result depends on."""

import os
import re
import sys
from collections.abc import Collection
from pathlib import Path

from edgebench.paths import LOGS, WORK
from edgebench.stage.environments import SCRIPTS, cache_folder
from edgebench.stage.stamps import PATTERN, stamp

SYSTEM = re.compile(
    r"/(proc|sys|dev|etc|run/systemd|var/run|(usr/)?(s?bin|lib|lib64)|usr/local/(lib|cuda)"
    r"|usr/share/(locale|zoneinfo|ca-certificates))/"
)
BYTECODE = re.compile(r"__pycache__/([^./]+)\.[^/]+\.pyc$")


class Reads:
    def __init__(self) -> None:
        ours = [SCRIPTS, cache_folder(), Path(WORK), Path(LOGS)]
        python = [*Path(sys.base_prefix).glob("lib*"), Path(sys.base_prefix, "bin")]
        python += [Path(sys.prefix)] if sys.prefix != sys.base_prefix else []
        forms = (form for each in ours + python for form in (each.absolute(), each.resolve()))
        self._dull = tuple({f"{form}/" for form in forms})
        self._read: dict[Path, str | None] = {}
        self._missed: set[Path] = set()
        self._written: set[Path] = set()
        self._listed: set[Path] = set()

    def is_dull(self, path: str) -> bool:
        """The locks and the jobs before it stand for these."""
        within = f"{os.path.normpath(path)}/"
        return within.startswith(self._dull) or bool(SYSTEM.match(within))

    def opened(self, path: str, flags: int) -> None:
        file, mode = _plain(BYTECODE.sub(r"\1.py", path)), flags & os.O_ACCMODE
        if mode != os.O_RDONLY:
            self._written.add(file)
        if mode == os.O_WRONLY or flags & (os.O_APPEND | os.O_TRUNC):
            return
        if file.is_dir():
            self._listed.add(file)
        elif not file.exists():
            self._missed.add(file)
        elif file not in self._read:
            self._read[file] = stamp(file)  # now, in case it changes while the job runs

    def looked_for(self, path: str) -> None:
        if not (file := _plain(path)).exists():
            self._missed.add(file)

    def stamps(self) -> dict[str, str | None]:
        """By name: of the files that it read or missed, and of patterns for what it listed."""
        given = {file: each for file, each in self._read.items() if not self._is_own(file)}
        made = [file for file in self._read if self._is_own(file) and file.exists()]
        missed = [file for file in self._missed if not (file.exists() or self._is_own(file))]
        later = [*made, *filter(_is_in_sight, missed), *self._patterns(given)]
        stamps = given | {path: stamp(path) for path in later}
        return {_name(path): each for path, each in sorted(stamps.items())}

    def _is_own(self, file: Path) -> bool:
        """Such as a download, which another run would find as it is now."""
        return file in self._written or (file in self._missed and file in self._read)

    def _patterns(self, read: Collection[Path]) -> set[Path]:
        """From a listing it may have picked the latest checkpoint, found none, or taken names."""
        picked = [file for file in read if not self._listed.isdisjoint(file.parents)]
        used = {folder for file in (*picked, *self._written) for folder in file.parents}
        only_listed = (each for each in self._listed - used if each.exists() and _is_in_sight(each))
        return {*map(self._pattern_for, picked), *(folder / PATTERN for folder in only_listed)}

    def _pattern_for(self, file: Path) -> Path:
        pattern = Path("/")
        for step in [*reversed(file.parents), file][1:]:
            anything = PATTERN + file.suffix * (step == file)
            pattern /= anything if step.parent in self._listed else step.name
        return pattern


def _plain(path: str) -> Path:
    """Links stay as they are, to be followed anew: `latest` may come to mean another file."""
    return Path(path).resolve() if "/../" in path else Path(path)


def _is_in_sight(path: Path) -> bool:
    """Libraries look for their settings and caches in hidden places, where others may put some."""
    return not any(part.startswith(".") for part in Path(_name(path)).parts)


def _name(file: Path) -> str:
    """So that the study can move, and its records name no home folder."""
    if file.is_relative_to(Path.cwd()):
        return str(file.relative_to(Path.cwd()))
    is_at_home = file.is_relative_to(Path.home()) and Path.home() != Path("/")
    return f"~/{file.relative_to(Path.home())}" if is_at_home else str(file)
