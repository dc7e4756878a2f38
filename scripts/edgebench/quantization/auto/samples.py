"""The calibration samples, in two halves that can judge each other's ranges."""

import math
from collections.abc import Iterator
from functools import partial
from itertools import islice
from pathlib import Path

import numpy as np

from edgebench.agent.feeds import Feeds
from edgebench.api.inputs import read_split
from edgebench.api.tensors import Tensors
from edgebench.graph.shapes import SPATIAL_AXES
from edgebench.quantization.auto.fitting import Fit
from edgebench.quantization.auto.float_model import Subject
from edgebench.quantization.auto.statistics import join

HALVES = (0, 1)
ENOUGH_SAMPLES = 100
SHIFTS = (0, 0.01, -0.01)  # of an image's sides


class Samples:
    """The first `size` of the pool, and what each half of them says of the graph."""

    def __init__(self, subject: Subject, pool: Path, size: int, scratch: Path) -> None:
        self._feeds = Feeds(pool)
        self.count = min(size, self._feeds.count)
        self.can_be_halved = self.count > self._feeds.batch
        self._image_axes = {
            name: SPATIAL_AXES[entry["normalize"]["layout"]]
            for name, entry in read_split(pool)["inputs"].items()
            if "normalize" in entry
        }
        statistics = [join(map(subject.statistics, self.half(number))) for number in HALVES]
        self.fits = [
            Fit(subject, statistics[n], partial(self.half, n), scratch / f"half-{n}")
            for n in HALVES
        ]
        self.whole = Fit(subject, join(statistics), self.batches, scratch / "whole", len(HALVES))

    def batches(self) -> Iterator[Tensors]:
        return self._feeds.batches(self.count)

    def half(self, number: int) -> Iterator[Tensors]:
        return islice(self.batches(), number if self.can_be_halved else 0, None, len(HALVES))

    def views(self) -> Iterator[Iterator[Tensors]]:
        """The batches, and again a little shifted if they are few images. Every value then rounds
        anew, which takes some of the luck out of an estimate."""
        wanted = math.ceil(ENOUGH_SAMPLES / self.count) if self._image_axes else 1
        return (map(partial(self._shifted, share), self.batches()) for share in SHIFTS[:wanted])

    def _shifted(self, share: float, batch: Tensors) -> Tensors:
        moved = dict(batch)
        for name, axes in self._image_axes.items():
            pixels = [np.sign(share) * math.ceil(abs(share) * batch[name].shape[n]) for n in axes]
            moved[name] = np.roll(batch[name], np.array(pixels, int), tuple(axes))
        return moved
