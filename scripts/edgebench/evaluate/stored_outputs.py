"""The reference's first outputs on disk: one .npy record after another."""

from collections.abc import Collection, Iterator
from pathlib import Path

import numpy as np

from edgebench.runner.feeds import Tensors

# A detector's outputs for 5,000 images take 6 to 39 GB. A classifier's all fit.
KEPT_BYTES = 250_000_000


def keep_outputs(folder: Path, outputs: Tensors) -> None:
    with (folder / "outputs.npys").open("ab") as file:
        if file.tell() < KEPT_BYTES:
            for name in sorted(outputs):
                np.save(file, outputs[name], allow_pickle=False)


def read_outputs(folder: Path, names: Collection[str]) -> Iterator[Tensors]:
    path = folder / "outputs.npys"
    with path.open("rb") as file:
        while file.tell() < path.stat().st_size:
            yield {name: np.load(file) for name in sorted(names)}
