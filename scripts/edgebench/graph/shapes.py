"""Input shapes: which axes are an image's, and what dynamic ones become."""

from edgebench.errors import Failed

Size = int | list[int] | None
DynamicShape = list[int | None]

CHANNEL_COUNTS = (1, 3)
SPATIAL_AXES = {"NCHW": (2, 3), "NHWC": (1, 2)}


def image_layout(shape: DynamicShape, stated: str | None = None) -> str | None:
    """NCHW or NHWC where the shape allows just one of them, or the one that is stated."""
    if len(shape) != 4:
        return None
    possible = [layout for layout in SPATIAL_AXES if shape[layout.index("C")] in CHANNEL_COUNTS]
    if stated:
        return stated if stated in possible else None
    return possible[0] if len(possible) == 1 else None


def height_and_width(size: int | list[int]) -> list[int]:
    return size if isinstance(size, list) else [size, size]


def fix_shape(
    name: str, shape: DynamicShape, batch: int | None, size: Size, layout: str | None = None
) -> list[int]:
    """Fill the dynamic axes of an input from the config, and refuse what contradicts fixed ones."""
    asked: dict[int, tuple[str, int]] = {}
    if shape and (batch or shape[0] is None):
        asked[0] = ("batch", batch or 1)
    if size and (layout := image_layout(shape, layout)):
        for axis, side in zip(SPATIAL_AXES[layout], height_and_width(size), strict=True):
            asked[axis] = ("preprocess.size", side)
    fixed = []
    for axis, length in enumerate(shape):
        key, wanted = asked.get(axis, ("", length))
        if wanted is None:
            raise Failed(
                f"axis {axis} of input {name!r} is dynamic; set preprocess.size for an image, "
                "or the whole shape under `shapes`"
            )
        if length not in (None, wanted):
            raise Failed(f"{key} is {wanted}, but input {name!r} fixes axis {axis} at {length}")
        fixed.append(wanted)
    return fixed
