"""Joins the config's preprocessing, the source's and the model's input shape."""

from typing import Any

import numpy as np

from edgebench.data.geometry import Geometry
from edgebench.errors import Failed
from edgebench.graph.shapes import SPATIAL_AXES, image_layout

DEFAULTS: dict[str, Any] = {
    "resize": "stretch",
    "crop": 0.875,
    "pad": 0,
    "anchor": "center",
    "interpolation": "bilinear",
    "channels": "rgb",
    "scale": 1,
    "mean": 0,
    "std": 1,
}
ONLY_FOR = {"crop": "center_crop", "pad": "letterbox", "anchor": "letterbox"}


class Preprocessing:
    def __init__(
        self, inputs: dict[str, Any], configured: dict[str, Any], of_source: dict[str, Any]
    ) -> None:
        if len(inputs) != 1:
            raise Failed(f"an image data set feeds one input, but the model has {len(inputs)}")
        ((self.input_name, tensor),) = inputs.items()
        shape = tensor["shape"]
        layout = image_layout(shape, configured.get("layout"))
        if layout is None:
            raise Failed(
                f"input {self.input_name!r} has the shape {shape}, which is not clearly an image "
                "of 1 or 3 channels; set or correct preprocess.layout"
            )
        height, width = (shape[axis] for axis in SPATIAL_AXES[layout])
        depth = shape[layout.index("C")]
        merged = DEFAULTS | of_source | configured | {"size": [height, width], "layout": layout}
        _check(configured, merged, depth)
        _check_integer_input(merged, tensor["dtype"])
        geometric: dict[str, Any] = {
            key: merged[key] for key in ("resize", "interpolation", *ONLY_FOR)
        }
        self.geometry = Geometry(height, width, depth, **geometric)
        self.normalize = {
            key: merged[key] for key in ("scale", "mean", "std", "channels", "layout")
        }
        self.normalize["dtype"] = tensor["dtype"]
        self.applied = {key: value for key, value in merged.items() if _applies(key, merged)}


def _applies(key: str, settings: dict[str, Any]) -> bool:
    return ONLY_FOR.get(key, settings["resize"]) == settings["resize"]


def _check(configured: dict[str, Any], merged: dict[str, Any], depth: int) -> None:
    for key in configured:
        if not _applies(key, merged):
            raise Failed(f"preprocess.{key} has no effect without `resize: {ONLY_FOR[key]}`")
    for key in ("mean", "std"):
        if isinstance(merged[key], list) and len(merged[key]) not in (1, depth):
            raise Failed(f"preprocess.{key} has {len(merged[key])} values for {depth} channels")


def _check_integer_input(merged: dict[str, Any], dtype: str) -> None:
    if not np.issubdtype(dtype, np.integer):
        return
    values = (np.arange(256)[:, None] / merged["scale"] - merged["mean"]) / merged["std"]
    limits = np.iinfo(dtype)
    if (values % 1).any() or values.min() < limits.min or values.max() > limits.max:
        raise Failed(
            f"the model takes {dtype}, but preprocess.scale, mean and std give values from "
            f"{values.min():.3g} to {values.max():.3g} that it cannot hold"
        )
