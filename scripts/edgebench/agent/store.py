"""What the host has sent to a board: folders, each named by the hash of its content."""

import hashlib
import os
import platform
import re
import shutil
import time
from pathlib import Path
from typing import Iterator, List, Optional, Set, Tuple

from edgebench.errors import Transient

Listing = List[Tuple[str, int, str]]  # each file's name, size and SHA-256

# A folder of our own, so that `workdir` may hold the user's files too.
ROOT = "edgebench-store"
DIGEST = re.compile(r"[0-9a-f]{32}$")
UNUSED_FOR_S = 30 * 24 * 3600
# Left free for the board's own needs; a twentieth of the disk, if that is less.
RESERVE_BYTES = 64_000_000


def root_in(workdir: str) -> Path:
    """A store for each machine: boards may share a home folder, and no lock reaches across."""
    return Path(os.path.expandvars(workdir)).expanduser().absolute() / ROOT / platform.node()


def workdir_of(root: Path) -> Path:
    return root.parents[1]


def free_bytes(folder: Path) -> int:
    disk = shutil.disk_usage(str(folder))
    return max(0, disk.free - min(RESERVE_BYTES, disk.total // 20))


class Store:
    """For one session at a time."""

    def __init__(self, root: Path) -> None:
        self.root = root
        self.scratch = root / "scratch"
        self._pinned: Set[str] = set()
        self._expected: Set[str] = set()
        shutil.rmtree(str(self.scratch), ignore_errors=True)  # with any unfinished transfer
        self.scratch.mkdir()
        for entry in self._entries():
            if time.time() - entry.stat().st_mtime > UNUSED_FOR_S:
                self._remove(entry)

    def expect(self, digests: List[str]) -> None:
        """These are the data set in use, and are the last to make room for others."""
        self._expected.update(digests)

    def find(self, digest: str, size: int, pin: bool) -> Optional[Path]:
        """What is pinned stays for the rest of the session."""
        if pin:
            self._pinned.add(digest)
        entry = self.root / digest
        if not entry.is_dir():
            return None
        if sum(file.stat().st_size for file in entry.rglob("*") if file.is_file()) != size:
            self._remove(entry)  # someone has cleaned up in it
            return None
        os.utime(str(entry))
        return entry

    def receive(self, digest: str, listing: Listing, chunks: Iterator[bytes]) -> Path:
        """The entry appears whole and checked, or not at all. No chunk spans two files."""
        self.make_room(sum(size for _, size, _ in listing))
        partial = self.scratch / digest
        shutil.rmtree(str(partial), ignore_errors=True)
        partial.mkdir()
        for name, size, sha256 in listing:
            if _write(partial / name, size, chunks) != sha256:
                raise Transient(f"{name} changed on its way to the board")
        partial.rename(self.root / digest)
        return self.root / digest

    def make_room(self, needed: int) -> None:
        spare = sorted(
            (each for each in self._entries() if each.name not in self._pinned), key=self._worth
        )
        while free_bytes(self.root) < needed:
            if not spare:
                raise Transient(
                    f"the board's disk is full: {workdir_of(self.root)} has room for "
                    f"{free_bytes(self.root) / 1e6:,.1f} MB, and {needed / 1e6:,.1f} MB are "
                    "needed at once; free some, or name a `workdir` on a larger disk"
                )
            self._remove(spare.pop(0))

    def _worth(self, entry: Path) -> Tuple[bool, float]:
        # Every variant reads the data set from its start, so of that the newest shard goes first.
        used, expected = entry.stat().st_mtime, entry.name in self._expected
        return expected, -used if expected else used

    def _entries(self) -> List[Path]:
        return [each for each in self.root.iterdir() if DIGEST.match(each.name)]

    def _remove(self, entry: Path) -> None:
        shutil.rmtree(str(entry))


def _write(file: Path, size: int, chunks: Iterator[bytes]) -> str:
    file.parent.mkdir(parents=True, exist_ok=True)
    content = hashlib.sha256()
    with file.open("wb") as target:
        while target.tell() < size:
            chunk = next(chunks)
            content.update(chunk)
            target.write(chunk)
        target.flush()
        os.fsync(target.fileno())  # boards lose power
    return content.hexdigest()
