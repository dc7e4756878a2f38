"""Files that go to a board together, under the hash of their content."""

import hashlib
import json
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from edgebench.agent.channel import CHUNK_BYTES
from edgebench.agent.store import Listing
from edgebench.engine.environments import SCRIPTS
from edgebench.engine.fingerprints import code_of
from edgebench.files import sha256_of

# A session needs only the first, which crosses the link each time. The board keeps the whole.
SESSION = (
    "agent/**/*.py",
    *(f"devices/boards/*/{part}.py" for part in ("driver", "settings", "sensors")),
    *("api/driver.py", "api/session.py", "api/tensors.py", "errors.py", "tool_output.py"),
)
DEVICE_SIDE = (
    *SESSION,
    *("backends/*/runtime.py", "backends/*/device/**/*.py"),
    *("tasks/*/device/**/*.py", "user_code.py"),
)


@dataclass(frozen=True)
class Bundle:
    files: list[Path]
    listing: Listing

    @classmethod
    def of_folder(cls, folder: Path, files: list[Path] | None = None) -> Self:
        files = sorted(files or filter(Path.is_file, folder.rglob("*")))
        listing = [(str(f.relative_to(folder)), f.stat().st_size, sha256_of(f)) for f in files]
        return cls(files, listing)

    @classmethod
    def of_file(cls, file: Path, name: str, sha256: str | None = None) -> Self:
        return cls([file], [(name, file.stat().st_size, sha256 or sha256_of(file))])

    @property
    def digest(self) -> str:
        return hashlib.sha256(json.dumps(self.listing).encode()).hexdigest()[:32]

    @property
    def size(self) -> int:
        return sum(size for _, size, _ in self.listing)

    def chunks(self) -> Iterator[bytes]:
        for file in self.files:
            with file.open("rb") as content:
                while chunk := content.read(CHUNK_BYTES):
                    yield chunk


def device_side_code(patterns: Iterable[str] = DEVICE_SIDE) -> list[Path]:
    """All of edgebench that a board gets: these modules, and the packages around them."""
    modules = [file for pattern in patterns for file in (SCRIPTS / "edgebench").glob(pattern)]
    folders = {folder for file in modules for folder in file.parents if SCRIPTS in folder.parents}
    return sorted({*modules, *(folder / "__init__.py" for folder in folders)})


def plugin_code(modules: Iterable[str]) -> list[Path]:
    """What these modules or `Ref`s need of other packages."""
    return [file for file in code_of(modules) if not file.is_relative_to(SCRIPTS)]


def session_code(driver: str) -> list[Path]:
    return [*device_side_code(SESSION), *plugin_code([driver])]
