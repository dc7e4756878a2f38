"""Tells whether a file is still the same."""

from pathlib import Path

from edgebench.files import sha256_of, sha256_of_json

LARGEST_HASHED_BYTES = 4_000_000


def stamp(path: Path) -> str | None:
    """None if it is absent. A large file's change time shows even an older copy in its place."""
    try:
        status = path.stat()
        if path.is_file() and status.st_size <= LARGEST_HASHED_BYTES:
            return sha256_of(path)[:16]
    except OSError:
        return None
    return sha256_of_json([status.st_size, status.st_mtime_ns, status.st_ctime_ns])[:16]
