"""The roof for BF16 or FP16, which the device's peaks lack: the baseline has neither."""

from itertools import repeat
from typing import Any, Dict

import numpy as np

from edgebench.agent import loop
from edgebench.agent.peaks import SECONDS_EACH
from edgebench.api.tensors import Tensors
from edgebench.backends.openvino.device.library import openvino

PRECISIONS = {"bf16": "bf16", "f16": "fp16"}
SIZES = (512, 1024)


def of_16_bit_floats(core: Any, properties: Dict[str, str]) -> Dict[str, float]:
    """10^9 operations a second, if these properties ask for such a precision."""
    precision = PRECISIONS.get(properties["INFERENCE_PRECISION_HINT"])
    if not precision:
        return {}
    best = 0.0
    for size in SIZES:
        best_ms = _best_ms(core, properties, size)
        best = max(best, 2 * size**3 / best_ms / 1e6)
        if best_ms > 1000 * SECONDS_EACH:
            break
    return {precision: best}


def _best_ms(core: Any, properties: Dict[str, str], size: int) -> float:
    values = np.random.RandomState(0).uniform(-1, 1, (size, size)).astype(np.float32)
    operations = openvino.opset8
    operand = operations.parameter([size, size], np.float32)
    product = operations.matmul(operand, operations.constant(values), False, True)
    compiled = core.compile_model(openvino.Model([product], [operand]), "CPU", properties)
    request = compiled.create_infer_request()

    def run(inputs: Tensors) -> Any:
        return request.infer(inputs["x"], share_inputs=True, share_outputs=True)

    return min(loop.time_runs(run, repeat({"x": values}), SECONDS_EACH, most=200))
