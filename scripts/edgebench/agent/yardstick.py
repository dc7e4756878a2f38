"""Fixed work that takes turns with a variant, in the shape of a runtime.

It tells how fast the machine is just then. The baseline cannot, between two runs: it changes with
the model and with its toolchain. A change here makes old results incomparable, so it needs a new
name.
"""

import os
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Dict

import numpy as np

from edgebench.api.session import BaseSession
from edgebench.api.tensors import Array, Tensors

NAME = "sgemm-1"
SIDE, PRODUCTS = 256, 4


def versions() -> Dict[str, str]:
    return {NAME: "numpy " + np.__version__}


class Session(BaseSession):
    def __init__(self, folder: Path, threads: int) -> None:
        self._own, *others = np.ones((threads, 3, SIDE, SIDE), np.float32)
        self._helpers = [(ThreadPoolExecutor(1), matrices) for matrices in others]
        # Or Linux often wakes a helper on its waker's core, and the work takes twice as long.
        cpus = sorted(os.sched_getaffinity(0))
        for number, (helper, _) in enumerate(self._helpers, 1):
            helper.submit(os.sched_setaffinity, 0, cpus[number::threads] or cpus).result()
        os.sched_setaffinity(0, cpus[::threads])

    def run(self, inputs: Tensors) -> Tensors:
        others = [helper.submit(_multiply, matrices) for helper, matrices in self._helpers]
        _multiply(self._own)
        for each in others:
            each.result()
        return {}


def _multiply(matrices: Array) -> None:
    left, right, product = matrices
    for _ in range(PRODUCTS):
        np.dot(left, right, out=product)
