"""The steps that LiteRT's profiler saw, as layers."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import groupby
from pathlib import Path
from typing import Any

import numpy as np

from edgebench.analysis.layers.network import Network
from edgebench.analysis.layers.tracing import Clue, trace
from edgebench.api.precision import kernel_precision
from edgebench.api.profile import Layer, Profile
from edgebench.backends.litert.device import profiler
from edgebench.backends.litert.operators import (
    MOVERS,
    PRODUCTS,
    Operator,
    executes,
    kind_of,
    result_of,
)
from edgebench.backends.litert.origins import origins_of
from edgebench.backends.litert.readback import macs_of
from edgebench.errors import Unsupported
from edgebench.files import read_json

# Which operator of the model each profiled step executed.
# A built-in kernel tells its operator. XNNPACK tells only a kind, but keeps the model's order.
Step = dict[str, Any]  # an entry of the profiler's file
Pairs = tuple[tuple[int, int], ...]  # of a step and an operator


def operators_of(steps: list[Step], operators: list[Operator]) -> list[int | None]:
    """For each step, the position of its operator; None for one that XNNPACK added."""
    due = {step["operator"] for step in steps} - {None}  # built-in ones that have yet to run
    waiting = [n for n, each in enumerate(operators) if n not in due and each["op"] != "DELEGATE"]
    found: list[int | None] = []
    for is_delegated, group in groupby(steps, lambda step: step["operator"] is None):
        stretch = list(group)
        if is_delegated:
            blocked = _depending_on(due, operators)
            ready = {n: operators[n] for n in waiting if n not in blocked}
            waiting = [n for n in waiting if n in blocked]
            found += _align([step["name"] for step in stretch], ready)
        else:
            found += [step["operator"] for step in stretch]
            due -= {step["operator"] for step in stretch}
    return found


def _depending_on(positions: set[int], operators: list[Operator]) -> set[int]:
    found = set(positions)
    lacking: set[int] = set()
    for position, operator in enumerate(operators):
        read = {tensor["index"] for tensor in operator["inputs"] if tensor}
        if position in positions or read & lacking:
            found.add(position)
            lacking.update(tensor["index"] for tensor in operator["outputs"] if tensor)
    return found


def _align(names: list[str], ready: dict[int, Operator]) -> list[int | None]:
    """Products pair off one to one, and what lies between them as far as it goes."""
    positions, operators = list(ready), list(ready.values())
    ops = [operator["op"] for operator in operators]
    steps = [n for n, name in enumerate(names) if any(executes(name, op) for op in PRODUCTS)]
    products = [n for n, op in enumerate(ops) if op in PRODUCTS]
    pairs = dict(zip(steps, products, strict=False))
    if len(steps) != len(products) or not all(executes(names[s], ops[o]) for s, o in pairs.items()):
        return [None] * len(names)  # a guess would give a layer the MACs of another
    step, op = 0, 0
    for next_step, next_op in [*pairs.items(), (len(names), len(ops))]:
        between = _longest_match(names[step:next_step], operators[op:next_op])
        pairs |= {step + s: op + o for s, o in between}
        step, op = next_step + 1, next_op + 1
    return [positions[pairs[n]] if n in pairs else None for n in range(len(names))]


def _longest_match(names: list[str], operators: list[Operator]) -> Pairs:
    """It is 8-bit operators that XNNPACK fuses, and they run in the place of the last of them."""
    in_float = [
        each is not None and each["dtype"] == "float32" for each in map(result_of, operators)
    ]

    def worth(pairs: Pairs) -> tuple[int, int, int]:
        return len(pairs), sum(in_float[o] for _, o in pairs), sum(o for _, o in pairs)

    best: list[Pairs] = [()] * (len(operators) + 1)
    for s, name in enumerate(names):
        before = list(best)
        for o, operator in enumerate(operators):
            paired = (*before[o], (s, o)) if executes(name, operator["op"]) else ()
            best[o + 1] = max(before[o + 1], paired, best[o], key=worth)
    return best[-1]


PROFILER = "LiteRT's profiler, with XNNPACK's times for its operators"


@dataclass
class Kernel:
    name: str
    time_ms: float
    operator: Operator | None = None
    origin: str | None = None  # the node from which the operator came

    def is_one_of(self, ops: set[str]) -> bool:
        if self.operator:
            return self.operator["op"] in ops
        return any(executes(self.name, op) for op in ops)


def read_profile(traces: Path, artifact: Path, network: Network) -> Profile:
    if (traces / profiler.STATEFUL).exists():
        raise Unsupported("LiteRT's profiler takes no model with a state, as a fused LSTM has")
    if not (traces / profiler.FILE).exists():
        raise Unsupported(
            f"the device's LiteRT has no profiler; ai-edge-litert {profiler.OLDEST_VERSION} and "
            "newer have one"
        )
    timed, operators = (read_json(traces / name) for name in (profiler.FILE, "operators.json"))
    origins = origins_of(operators, network)
    kernels = _with_clamps_joined(
        Kernel(step["name"], step["time_ms"])
        if at is None
        else Kernel(step["name"], step["time_ms"], operators[at], origins.get(at))
        for step, at in zip(timed["steps"], operators_of(timed["steps"], operators), strict=True)
    )
    clues = [
        Clue(each.origin, each.is_one_of(PRODUCTS), may_be_added=each.is_one_of(MOVERS))
        for each in kernels
    ]
    layers = [
        _layer(number, kernel, nodes)
        for number, (kernel, nodes) in enumerate(zip(kernels, trace(network, clues), strict=True))
    ]
    return Profile(PROFILER, layers, timed["run_ms"], _notes(kernels))


def _with_clamps_joined(kernels: Iterable[Kernel]) -> list[Kernel]:
    """XNNPACK runs the activation of a sum as a step of its own."""
    joined: list[Kernel] = []
    for kernel in kernels:
        if joined and not kernel.operator and kind_of(kernel.name) == "Clamp":
            joined[-1].time_ms += kernel.time_ms
        else:
            joined.append(kernel)
    return joined


def _layer(number: int, kernel: Kernel, nodes: tuple[str, ...]) -> Layer:
    operator = kernel.operator
    own_op = operator["op"] if operator else kind_of(kernel.name)
    return Layer(
        f"{number}: {kernel.name}",
        kernel.time_ms,
        nodes,
        op=None if kernel.origin else own_op,
        precision=_precision(operator) if operator else None,
        placement="CPU",
        only_moves_data=kernel.is_one_of(MOVERS) and not nodes,
        bytes=_bytes(operator) if operator and not kernel.origin else None,
    )


def _precision(operator: Operator) -> str | None:
    result = result_of(operator)
    return next(iter(macs_of([operator])), kernel_precision(result["dtype"]) if result else None)


def _bytes(operator: Operator) -> int:
    tensors = filter(None, [*operator["inputs"], *operator["outputs"]])
    return sum(math.prod(each["shape"]) * np.dtype(each["dtype"]).itemsize for each in tensors)


def _notes(kernels: list[Kernel]) -> list[str]:
    lost = sum(kernel.is_one_of(PRODUCTS) and not kernel.origin for kernel in kernels)
    if not lost:
        return []
    return [f"{lost} of the convolutions and matrix products could not be traced to a node."]
