"""Reads prepared inputs from disk, one batch at a time.

A folder holds `samples.json` and shards. Each shard is an .npy file with samples on its first
axis: uint8 pixels (NHWC) where the input has a `normalize` entry, else whole input tensors.
"""

import json
from itertools import chain, islice
from pathlib import Path
from typing import TYPE_CHECKING, Any, Callable, Iterator, List, Optional

import numpy as np

from edgebench.api.tensors import Array, Tensors

if TYPE_CHECKING:
    from edgebench.api.inputs import StoredInput, StoredSplit

DESCRIPTION = "samples.json"
PROGRESS_BATCHES = 20
# Timing cycles through a few real batches; more would count towards the peak memory.
TIMING_BATCHES = 8
TIMING_BYTES = 8_000_000


class Feeds:
    def __init__(self, folder: Path, locate: Optional[Callable[[str], Path]] = None) -> None:
        """`locate` gives a shard's file, where the shards are not in the folder."""
        self._locate = locate or folder.joinpath
        description: "StoredSplit" = json.loads((folder / DESCRIPTION).read_text(encoding="utf-8"))
        self.count = description["count"]
        self.batch = description["batch"]
        self._inputs = description["inputs"]

    def batches(self, limit: Optional[int] = None) -> Iterator[Tensors]:
        """The first `limit` samples, or all. A short last batch repeats its last sample."""
        count = self.count if limit is None else min(limit, self.count)
        streams = [self._stream(entry, count) for entry in self._inputs.values()]
        for number, tensors in enumerate(zip(*streams)):
            if number and number % PROGRESS_BATCHES == 0:
                print(f"{number * self.batch} of {count} samples", flush=True)
            yield dict(zip(self._inputs, tensors))

    def for_timing(self) -> List[Tensors]:
        kept, size = [], 0
        for batch in self.batches():
            kept.append(batch)
            size += sum(tensor.nbytes for tensor in batch.values())
            if len(kept) == TIMING_BATCHES or size >= TIMING_BYTES:
                break
        return kept

    def pixels(self, sample: int) -> Tensors:
        """Of the inputs that are images, before they are normalized."""
        images = {name: entry for name, entry in self._inputs.items() if "normalize" in entry}
        return {name: next(islice(self._stored(e), sample, None)) for name, e in images.items()}

    def _stored(self, entry: "StoredInput") -> Iterator[Array]:
        shards = (np.load(str(self._locate(name)), mmap_mode="r") for name in entry["shards"])
        return chain.from_iterable(shards)

    def _stream(self, entry: "StoredInput", count: int) -> Iterator[Array]:
        stored = self._stored(entry)
        if "normalize" not in entry:
            yield from map(np.array, islice(stored, -(-count // self.batch)))
            return
        for start in range(0, count, self.batch):
            images = list(islice(stored, min(self.batch, count - start)))
            images += images[-1:] * (self.batch - len(images))
            yield normalize(np.stack(images), **entry["normalize"])


def normalize(
    pixels: Array, scale: float, mean: Any, std: Any, channels: str, layout: str, dtype: str
) -> Array:
    if channels == "bgr":
        pixels = pixels[..., ::-1]
    mean, std = np.asarray(mean, np.float32), np.asarray(std, np.float32)
    values = (pixels.astype(np.float32) / np.float32(scale) - mean) / std
    if np.issubdtype(dtype, np.integer):
        values = np.rint(values).clip(np.iinfo(dtype).min, np.iinfo(dtype).max)
    if layout == "NCHW":
        values = values.transpose(0, 3, 1, 2)
    return np.ascontiguousarray(values, dtype)
