"""Tells whether a file is still the same."""

import glob
from pathlib import Path

from edgebench.files import sha256_of, sha256_of_json
from edgebench.paths import RESULTS

LARGEST_HASHED_BYTES = 4_000_000
PATTERN = "<any>"  # in a path, which then stands for the names of the files that it matches


def stamp(path: Path) -> str | None:
    """None for no file. A large one's change time shows even an older copy in its place."""
    if PATTERN in str(path):
        return sha256_of_json(_matches(path.absolute()))[:16]
    try:
        if not path.is_file():
            return None
        if (status := path.stat()).st_size <= LARGEST_HASHED_BYTES:
            return sha256_of(path)[:16]
    except OSError:
        return None
    return sha256_of_json([status.st_size, status.st_mtime_ns, status.st_ctime_ns])[:16]


def _matches(pattern: Path) -> list[str]:
    fixed = next(each for each in pattern.parents if PATTERN not in str(each))
    wild = glob.escape(str(pattern.relative_to(fixed))).replace(PATTERN, "*")
    ours = Path(RESULTS).absolute()
    found = (
        each for each in fixed.glob(wild) if fixed.is_relative_to(ours) or ours not in each.parents
    )
    return sorted(str(each.relative_to(fixed)) for each in found)
