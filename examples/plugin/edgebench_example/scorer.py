"""The metric. In a module of its own, it can be edited without running the test set again."""

import numpy as np

from edgebench.api.task import Scorer
from edgebench.api.tensors import Array


class RmsError(Scorer):
    def statistics(self, prediction: Array, label: Array) -> float:
        return (prediction.item() - label.item()) ** 2

    def score(self, statistics: Array, weights: Array) -> float:
        return float(np.sqrt(np.average(statistics, weights=weights)))
