"""Input shapes: which axes are an image's, and what dynamic ones become."""

from typing import TypedDict

from edgebench.errors import Failed

DynamicShape = list[int | None]

CHANNEL_COUNTS = (1, 3)
SPATIAL_AXES = {"NCHW": (2, 3), "NHWC": (1, 2)}


class ShapeSettings(TypedDict):
    """The keys of a model's config that bear on its input shapes."""

    batch: int | None
    shapes: dict[str, list[int]]
    size: int | list[int] | None
    layout: str | None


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


def fix_shapes(declared: dict[str, DynamicShape], settings: ShapeSettings) -> dict[str, list[int]]:
    for unknown in settings["shapes"].keys() - declared.keys():
        raise Failed(f"`shapes` names {unknown!r}, but the inputs are {', '.join(declared)}")
    fixed = {}
    for name, shape in declared.items():
        stated = settings["shapes"].get(name)
        if stated and not _fits(stated, shape):
            raise Failed(f"`shapes` gives {stated} for {name!r}, whose shape is {shape}")
        fixed[name] = _fix_shape(name, list(stated or shape), settings)
    return fixed


def _fits(stated: list[int], declared: DynamicShape) -> bool:
    pairs = zip(stated, declared, strict=False)
    return len(stated) == len(declared) and all(fixed in (None, given) for given, fixed in pairs)


def _fix_shape(name: str, shape: DynamicShape, settings: ShapeSettings) -> list[int]:
    """Fill the dynamic axes of an input from the config, and refuse what contradicts fixed ones."""
    batch, size = settings["batch"], settings["size"]
    asked: dict[int, tuple[str, int]] = {}
    if shape and (batch or shape[0] is None):
        asked[0] = ("batch", batch or 1)
    if size and (layout := image_layout(shape, settings["layout"])):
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
