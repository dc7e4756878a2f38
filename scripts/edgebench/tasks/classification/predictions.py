"""A classifier's outputs, reduced to its five best classes for each sample."""

import math
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from edgebench.agent.pipeline.outputs import TOP, best_classes, class_scores
from edgebench.api.tensors import Tensors
from edgebench.files import append_bytes
from edgebench.tasks.prepared import Prepared

NO_ANSWER = -1
ANSWER = np.dtype([("best", "i4", TOP), ("score", "f4")])  # the score is the first class's


def class_count(shape: list[int | None], batch: int) -> int | None:
    """None unless this is one row of scores for each sample, however it is wrapped."""
    lengths = [length or 0 for length in shape]
    if lengths[:1] != [batch] and not (batch == 1 and len(lengths) <= 1):
        return None
    scores = math.prod(lengths) // batch
    if scores == 1:
        return 2
    return scores if scores and scores in lengths else None


class Answers:
    def __init__(self, interface: dict[str, Any], prepared: Prepared, folder: Path) -> None:
        self._interface, self._prepared = interface, prepared
        self._file = folder / "answers.bin"
        self._left = prepared.count

    def add(self, outputs: Tensors) -> None:
        if (name := self._prepared.scores) is None:
            return
        batch, is_sigmoid = self._interface["batch"], self._interface["outputs"][name]["sigmoid"]
        scores = class_scores(outputs[name], batch, is_sigmoid, self._prepared.background)
        scores = scores[: self._left]
        self._left -= len(scores)
        best = best_classes(scores)
        answers = np.full(len(scores), NO_ANSWER, ANSWER)
        answers["best"][:, : best.shape[1]] = best
        answers["best"][np.isnan(scores).any(axis=1)] = NO_ANSWER
        answers["score"] = scores.max(axis=1)
        append_bytes(self._file, answers.tobytes())


def read_answers(folder: Path) -> NDArray[Any]:
    return np.fromfile(folder / "answers.bin", ANSWER)
