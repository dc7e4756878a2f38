"""The reference's outputs on disk: one .npy record after another, read back batch by batch."""

from collections.abc import Collection, Iterator
from pathlib import Path

import numpy as np

from edgebench.runner.feeds import Tensors


def append_outputs(folder: Path, outputs: Tensors) -> None:
    with (folder / "outputs.npys").open("ab") as file:
        for name in sorted(outputs):
            np.save(file, outputs[name], allow_pickle=False)


def read_outputs(folder: Path, names: Collection[str]) -> Iterator[Tensors]:
    path = folder / "outputs.npys"
    with path.open("rb") as file:
        while file.tell() < path.stat().st_size:
            yield {name: np.load(file) for name in sorted(names)}
