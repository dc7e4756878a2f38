"""A Resize as gathers along each axis, and their weighted sums.

Toolchains agree on the common forms. They differ in how they round a position, and in whether a
fractional factor or the ratio of the lengths places it.
"""

import numpy as np

from edgebench.api.tensors import Array
from edgebench.graph.spellings.writer import Writer

HALF_PIXEL = (b"half_pixel", b"pytorch_half_pixel")
PLACINGS = (*HALF_PIXEL, b"asymmetric", b"align_corners")
# The ways to place and to round under which a whole factor only repeats each pixel.
REPEATING = {
    (b"asymmetric", b"floor"),
    *((each, b"round_prefer_floor") for each in HALF_PIXEL),
    *((each, b"round_prefer_ceil") for each in HALF_PIXEL),
}
FIRST_OPSET = 11
TIE = 1e-6  # ONNX Runtime takes a position this near to a half for one


def odd_resize_as_gathers(resize: Writer) -> None:
    given, factors = resize.settings.get, _factors(resize)
    if factors is None:
        return
    before, after = np.array(resize.before), np.array(resize.after)
    is_image = len(before) == 4 and (factors[:2] == 1).all()
    if given("mode", b"nearest") == b"nearest":
        is_common = (_placing(resize), _rounding(resize)) in REPEATING and not (factors % 1).any()
    else:
        is_exact = np.allclose(before * factors, after, rtol=1e-6, atol=0)
        is_common = given("mode") == b"linear" and is_exact and 1 not in after[2:]
    if not (is_image and is_common):
        _as_gathers(resize, factors)


def _placing(resize: Writer) -> bytes:
    return resize.settings.get("coordinate_transformation_mode", b"half_pixel")


def _rounding(resize: Writer) -> bytes:
    return resize.settings.get("nearest_mode", b"round_prefer_floor")


def _factors(resize: Writer) -> Array:
    """One for each axis. None for a form that is not spelt here."""
    given, scales = resize.settings.get, resize.values(2)
    is_known = (
        resize.opset >= FIRST_OPSET
        and _placing(resize) in PLACINGS
        and not (given("antialias") or given("exclude_outside"))
        and given("keep_aspect_ratio_policy", b"stretch") == b"stretch"
        and (resize.dtype.startswith("float") or given("mode", b"nearest") == b"nearest")
    )
    if not is_known or (scales is None and not resize.input(3)):
        return None
    factors = np.array(resize.after, np.float32) / np.array(resize.before, np.float32)
    if scales is not None and scales.size:
        factors[given("axes", slice(None))] = scales
    return factors


def _as_gathers(resize: Writer, factors: Array) -> None:
    result = resize.inputs[0]
    for axis, (length, count) in enumerate(zip(resize.before, resize.after, strict=True)):
        if length == count and factors[axis] == 1:
            continue
        positions = _positions(_placing(resize), length, count, factors[axis])
        source, result = result, ""
        for places, shares in _taps(resize, positions, length):
            part = resize.add("Gather", source, np.clip(places, 0, length - 1), axis=axis)
            if shares is not None:
                shape = [-1 if each == axis else 1 for each in range(len(factors))]
                part = resize.add("Mul", part, shares.astype(resize.dtype).reshape(shape))
            result = resize.add("Add", result, part) if result else part


def _positions(placing: bytes, length: int, count: int, factor: np.float32) -> Array:
    """In the source. They are computed in FP32 as ONNX Runtime does, so that ties fall alike."""
    steps, half = np.arange(count, dtype=np.float32), np.float32(0.5)
    if placing == b"asymmetric":
        return steps / factor
    if count == 1 and placing != b"half_pixel":
        return steps
    if placing == b"align_corners":
        return steps * np.float32(length - 1) / np.float32(count - 1)
    return (steps + half) / factor - half


def _taps(resize: Writer, positions: Array, length: int) -> list[tuple[Array, Array]]:
    """The pixels that each result is made of, and their weights."""
    mode = resize.settings.get("mode", b"nearest")
    if mode == b"linear":
        positions = np.clip(positions, 0, length - 1)
    below = np.floor(positions).astype(np.int64)
    past = positions - below
    if mode == b"linear":
        return [(below, 1 - past), (below + 1, past)]
    if mode == b"cubic":
        a = resize.settings.get("cubic_coeff_a", -0.75)
        return [(below + n, _cubic(np.abs(past - n), a)) for n in (-1, 0, 1, 2)]
    is_raised = {
        b"floor": past < 0,
        b"ceil": past > 0,
        b"round_prefer_floor": past > 0.5 + TIE,
        b"round_prefer_ceil": past >= 0.5 - TIE,
    }[_rounding(resize)]
    return [(below + is_raised, None)]


def _cubic(distance: Array, a: float) -> Array:
    near = ((a + 2) * distance - (a + 3)) * distance**2 + 1
    far = a * (((distance - 5) * distance + 8) * distance - 4)
    return np.where(distance <= 1, near, far)
