"""The device side: Python 3.6 and numpy."""

import json
from functools import partial
from pathlib import Path
from time import perf_counter
from typing import Any, Dict

import numpy as np

from edgebench.api.session import BaseSession
from edgebench.api.tensors import Array, Tensors

PRODUCTS: Dict[str, Any] = {"matmul": np.matmul, "einsum": partial(np.einsum, "...ij,...jk->...ik")}


def versions() -> Dict[str, str]:
    return {"numpy": np.__version__}


class Session(BaseSession):
    def __init__(self, folder: Path, threads: int) -> None:
        self._program = json.loads((folder / "model.json").read_text())
        with np.load(str(folder / "model.npz")) as stored:
            self._weights = dict(zip(self._program["weights"], stored.values()))
        self._kernels: Dict[str, Any] = {
            "Gemm": self._gemm,
            "MatMul": PRODUCTS[self._program["product"]],
            "Add": np.add,
            "Mul": np.multiply,
            "Relu": partial(np.maximum, 0),
            "Tanh": np.tanh,
            "Cast": lambda values, to: values.astype(to),
        }

    def run(self, inputs: Tensors) -> Tensors:
        values = {**self._weights, **inputs}
        for step in self._program["steps"]:
            self._take(step, values)
        return {name: values[name] for name in self._program["outputs"]}

    def write_trace(self, folder: Path, inputs: Tensors) -> None:
        self.write_profile(folder, inputs, runs=1)

    def write_profile(self, folder: Path, inputs: Tensors, runs: int) -> None:
        """Each step with its time, and with the type and the sizes that it really met."""
        self.run(inputs)  # the warm-up
        steps = [{**step, "ms": 0.0} for step in self._program["steps"]]
        values, begun = {**self._weights, **inputs}, perf_counter()
        for step in steps * runs:
            start = perf_counter()
            self._take(step, values)
            step["ms"] += 1000 * (perf_counter() - start) / runs
        run_ms = 1000 * (perf_counter() - begun) / runs
        for step in steps:
            first, result = values[step["reads"][0]], values[step["writes"]]
            depth = (
                first.shape[0 if step["settings"].get("transA") else -1]
                if step["op"] in ("Gemm", "MatMul")
                else 0
            )
            step.update(dtype=result.dtype.name, macs=result.size * depth)
        (folder / "steps.json").write_text(json.dumps({"steps": steps, "run_ms": run_ms}))

    def _take(self, step: Dict[str, Any], values: Tensors) -> None:
        operands = [values[name] for name in step["reads"]]
        values[step["writes"]] = self._kernels[step["op"]](*operands, **step["settings"])

    def _gemm(self, left: Array, right: Array, bias: Array = 0, **settings: float) -> Array:
        left = left.T if settings.get("transA") else left
        right = right.T if settings.get("transB") else right
        product = self._kernels["MatMul"](left, right)
        return settings.get("alpha", 1) * product + settings.get("beta", 1) * bias
