"""Times each call that the virtual machine makes.

TVM's runtime has no profiler, only a hook around every instruction. A hook in Python is too slow
to time under, so it records one run's calls, and those are made again with the same tensors.
The host reads the result without TVM, so that is imported only where it is used.
"""

import json
from pathlib import Path
from time import perf_counter
from typing import Any, Callable, List, NamedTuple, Sequence, Tuple

import numpy as np

FILE = "steps.json"
COPY_IN, COPY_OUT = "(copy of the inputs)", "(copy of the outputs)"

BOOKKEEPING = "vm.builtin."  # allocations, views and checks of shapes
WARM_UP_RUNS = 2


class Step(NamedTuple):
    name: str
    function: Callable[..., Any]
    arguments: Sequence[Any]
    touched: Sequence[Any]  # the tensors among these are read or written


def record(machine: Any, inputs: Sequence[Any]) -> Tuple[List[Step], Any]:
    """The calls of one run, and its result. The hook cannot be taken off the machine again."""
    import tvm_ffi

    steps: List[Step] = []

    def hook(function: Any, name: str, is_before: bool, result: Any, *arguments: Any) -> None:
        if is_before and not name.startswith(BOOKKEEPING):
            steps.append(Step(str(name), function, arguments, arguments))

    machine["set_instrument"](tvm_ffi.convert(hook))
    return steps, machine["main"](*inputs)


def write(
    folder: Path,
    steps: List[Step],
    runs: int,
    placement: str,
    wait: Callable[[], Any] = lambda: None,
) -> None:
    """`wait` returns once the device has done all that it was given."""
    for _ in range(WARM_UP_RUNS):
        _time_each(steps, wait)
    start = perf_counter()
    seconds = [_time_each(steps, wait) for _ in range(runs)]
    run_ms = (perf_counter() - start) * 1000 / runs
    timed = [
        {"name": step.name, "time_ms": 1000 * float(mean), "bytes": _bytes(step.touched)}
        for step, mean in zip(steps, np.mean(seconds, axis=0))
    ]
    summary = {"run_ms": run_ms, "placement": placement, "steps": timed}
    (folder / FILE).write_text(json.dumps(summary))


def _time_each(steps: List[Step], wait: Callable[[], Any]) -> List[float]:
    seconds = []
    for _, function, arguments, _ in steps:
        start = perf_counter()
        function(*arguments)
        wait()
        seconds.append(perf_counter() - start)
    return seconds


def _bytes(values: Sequence[Any]) -> int:
    import tvm_ffi

    tensors = [each for each in values if isinstance(each, tvm_ffi.Tensor)]
    return sum(int(np.prod(each.shape)) * each.dtype.itemsize for each in tensors)
