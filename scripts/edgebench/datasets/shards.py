"""Pixels on disk, in the shards that `agent.feeds` reads."""

import hashlib
import inspect
import os
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import PIL

from edgebench.agent.pipeline.geometry import Geometry, fit
from edgebench.agent.pipeline.images import read_image
from edgebench.api.inputs import ImageEntry
from edgebench.files import require_free_space, sha256_of
from edgebench.threads import job_threads

SHARD_BYTES = 16_000_000


def write_shards(
    entries: list[ImageEntry],
    geometry: Geometry,
    white: int | None,
    folder: Path,
    others: Iterable[Path],
) -> list[str]:
    """A shard is named after all that it depends on; one that `others` has is only linked."""
    image_bytes = geometry.height * geometry.width * geometry.depth
    per_shard = max(1, SHARD_BYTES // image_bytes)
    code = [sha256_of(Path(inspect.getfile(function))) for function in (read_image, fit)]
    method = f"{geometry} {white} {PIL.__version__} {code}"
    existing = {shard.name: shard for other in others for shard in other.glob("*.npy")}
    names = []
    for start in range(0, len(entries), per_shard):
        print(f"{folder.name}: {start} of {len(entries)} images")
        chunk = entries[start : start + per_shard]
        key = hashlib.sha256((method + "".join(entry["content"] for entry in chunk)).encode())
        shard = folder / f"{key.hexdigest()[:24]}.npy"
        names.append(shard.name)
        if not (shard.exists() or _link(existing.get(shard.name), shard)):
            require_free_space(folder, (len(entries) - start) * image_bytes, "the prepared images")
            _write([Path(entry["file"]) for entry in chunk], geometry, white, shard)
    return names


def _write(files: list[Path], geometry: Geometry, white: int | None, shard: Path) -> None:
    with ThreadPoolExecutor(job_threads()) as threads:
        pixels = threads.map(lambda file: fit(read_image(file, white), geometry), files)
        np.save(shard, np.stack(list(pixels)))


def _link(existing: Path | None, shard: Path) -> bool:
    if existing is None:
        return False
    try:
        os.link(existing, shard)
    except OSError:  # gone meanwhile, or a file system without hard links
        return False
    return True
