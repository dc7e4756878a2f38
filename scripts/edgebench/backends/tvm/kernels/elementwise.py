"""The ONNX operators that an epilogue can apply, as functions of vectors."""

from collections.abc import Callable
from math import factorial, log

import numpy as np
from tvm import tirx
from tvm.tirx.script import builder as T

from edgebench.backends.tvm.kernels.tir import Expr, cast, element_type, vector_type


def _clip(x: Expr, low: Expr = None, high: Expr = None, **bounds: float) -> Expr:
    # Before opset 11 the bounds were attributes.
    low = bounds.get("min") if low is None else low
    high = bounds.get("max") if high is None else high
    x = x if low is None else tirx.max(x, low)
    return x if high is None else tirx.min(x, high)


def _exp(x: Expr) -> Expr:
    """As 2^n e^r with a small r. LLVM's own would call the C library once for each lane."""
    x = T.bind(_clip(x, -87.0, 87.0))
    n = T.bind(tirx.nearbyint(x * (1 / log(2))))
    log2_head = 355 / 512  # Short enough for its product with n to be exact.
    r = T.bind(x - n * log2_head - n * (log(2) - log2_head))
    series = 1 / factorial(7)
    for degree in reversed(range(7)):
        series = r * series + 1 / factorial(degree)
    exponent_bits = (cast(n, "int32") + 127) * (1 << 23)
    return series * tirx.reinterpret(vector_type("float32", x.ty.dtype.lanes), exponent_bits)


def _hard_sigmoid(x: Expr, alpha: float = 0.2, beta: float = 0.5) -> Expr:
    return _clip(x * alpha + beta, 0.0, 1.0)


def _leaky_relu(x: Expr, alpha: Expr = 0.01) -> Expr:
    return tirx.max(x, 0.0) + tirx.min(x, 0.0) * alpha


def _quantize(x: Expr, scale: Expr, zero_point: Expr = None, **_: int) -> Expr:
    zero_point = tirx.const(0, "uint8") if zero_point is None else zero_point
    dtype = element_type(zero_point)
    limits = np.iinfo(dtype)
    level = tirx.nearbyint(x * (1.0 / scale)) + cast(zero_point, "float32")
    return cast(cast(_clip(level, float(limits.min), float(limits.max)), "int32"), dtype)


def _dequantize(x: Expr, scale: Expr, zero_point: Expr = None, **_: int) -> Expr:
    level = cast(x, "float32")
    return (level if zero_point is None else level - cast(zero_point, "float32")) * scale


# Each takes the node's inputs by position and its attributes by name.
OPERATORS: dict[str, Callable[..., Expr]] = {
    "Add": lambda a, b: a + b,
    "Sub": lambda a, b: a - b,
    "Mul": lambda a, b: a * b,
    "Div": lambda a, b: a / b,
    "Relu": lambda x: tirx.max(x, 0.0),
    "LeakyRelu": _leaky_relu,
    "PRelu": _leaky_relu,
    "Clip": _clip,
    "Sigmoid": lambda x: 1.0 / (_exp(x * -1.0) + 1.0),
    "HardSigmoid": _hard_sigmoid,
    "HardSwish": lambda x: x * _hard_sigmoid(x, alpha=1 / 6),
    "QuantizeLinear": _quantize,
    "DequantizeLinear": _dequantize,
}
