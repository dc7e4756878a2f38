"""Which of the files that a user's function touches its result depends on."""

import os
import re
import sys
from pathlib import Path

from edgebench.paths import RESULTS
from edgebench.stage.environments import SCRIPTS, cache_folder
from edgebench.stage.stamps import PATTERN, stamp

SYSTEM = (
    *(
        "/proc",
        "/sys",
        "/dev",
        "/run/systemd",
        "/etc",
        "/var/run",
        "/bin",
        "/sbin",
        "/lib",
        "/lib64",
    ),
    *("/usr/bin", "/usr/sbin", "/usr/lib", "/usr/lib64", "/usr/local/lib", "/usr/local/cuda"),
    *("/usr/share/locale", "/usr/share/zoneinfo", "/usr/share/ca-certificates"),
)
BYTECODE = re.compile(r"__pycache__/([^./]+)\.[^/]+\.pyc$")


class Reads:
    def __init__(self) -> None:
        ours = (SCRIPTS, cache_folder(), Path(RESULTS, "_work"), Path(RESULTS, "_logs"))
        python = (*Path(sys.base_prefix).glob("lib*"), Path(sys.base_prefix, "bin"))
        python += (Path(sys.prefix),) if sys.prefix != sys.base_prefix else ()
        folders = (*map(Path, SYSTEM), *ours, *python)
        self._dull = tuple({f"{f}/" for each in folders for f in (each.absolute(), each.resolve())})
        self._stamps: dict[Path, str | None] = {}
        self._written: set[Path] = set()
        self._listed: set[Path] = set()

    def is_dull(self, path: str) -> bool:
        """The locks and the jobs before it stand for these."""
        return f"{os.path.normpath(path)}/".startswith(self._dull)

    def opened(self, path: str, flags: int) -> None:
        file = _plain(BYTECODE.sub(r"\1.py", path))
        if flags & os.O_ACCMODE != os.O_RDONLY:
            self._written.add(file)
        if file.is_dir():
            self._listed.add(file)
        elif flags & os.O_ACCMODE != os.O_WRONLY and file not in self._stamps:
            self._stamps[file] = stamp(file)  # now, in case it changes while the job runs

    def looked_for(self, path: str) -> None:
        if not (file := _plain(path)).exists():
            self._stamps.setdefault(file, None)

    def stamps(self) -> dict[str, str | None]:
        """By name. Of a file that it missed, None; and of a folder that it listed, a pattern."""
        stamps = self._stamps | {file: stamp(file) for file in self._written & set(self._stamps)}
        found: dict[Path, str | None] = {file: each for file, each in stamps.items() if each}
        patterns = filter(None, map(self._pattern_for, found.keys() - self._written))
        found |= {pattern: stamp(pattern) for pattern in set(patterns)}
        found |= {file: None for file in stamps.keys() - self._written if _is_missed(file, stamps)}
        return {_name(file): each for file, each in sorted(found.items())}

    def _pattern_for(self, file: Path) -> Path | None:
        """It may have picked the file from a listing, as the latest of some checkpoints."""
        if file.suffix == ".py" or self._listed.isdisjoint(file.parents):
            return None
        pattern = Path("/")
        for step in [*reversed(file.parents), file][1:]:
            anything = PATTERN + file.suffix * (step == file)
            pattern /= anything if step.parent in self._listed else step.name
        return pattern


def _plain(path: str) -> Path:
    """Links stay as they are, to be followed anew: `latest` may come to mean another file."""
    return Path(path).resolve() if "/../" in path else Path(path)


def _is_missed(file: Path, stamps: dict[Path, str | None]) -> bool:
    """Libraries look for their settings and caches in hidden places, where others may put some."""
    is_hidden = any(part.startswith(".") for part in Path(_name(file)).parts)
    return stamps[file] is None and not is_hidden and not file.exists()


def _name(file: Path) -> str:
    """So that the study can move, and its records name no home folder."""
    if file.is_relative_to(Path.cwd()):
        return str(file.relative_to(Path.cwd()))
    is_at_home = file.is_relative_to(Path.home()) and Path.home() != Path("/")
    return f"~/{file.relative_to(Path.home())}" if is_at_home else str(file)
