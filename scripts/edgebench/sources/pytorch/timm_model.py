"""A timm model in memory, which carries its own preprocessing."""

from pathlib import Path
from typing import Any

from edgebench.api.source import About
from edgebench.graph.shapes import ShapeSettings
from edgebench.sources.hub_files import preprocessing
from edgebench.sources.pytorch.conversion import export_pytorch
from edgebench.sources.pytorch.library import example_image
from edgebench.sources.pytorch.weights import enliven


def size_options(config: dict[str, Any], shape: ShapeSettings) -> dict[str, Any]:
    """A transformer is built for one size."""
    size = _image(config, shape).shape[2:]
    differs = list(size) != list(config["input_size"][1:])
    return {"img_size": tuple(size)} if differs and config.get("fixed_input_size") else {}


def export_timm(
    model: Any, exported: Path, source: Path, shape: ShapeSettings, random: bool = False
) -> About:
    config = model.pretrained_cfg
    image = _image(config, shape)
    if random:
        enliven(model, image)
    notes = export_pytorch(model, exported, source, shape, image)
    preprocess, mode = preprocessing(config), config.get("crop_mode", "center")
    if mode == "squash" and config["crop_pct"] == 1:
        preprocess["resize"] = "stretch"
    elif mode == "border" and config["crop_pct"] == 1:
        grey = round(255 * sum(config["mean"]) / len(config["mean"]))
        preprocess |= {"resize": "letterbox", "pad": grey}
    elif mode != "center":
        notes.append(f"timm's crop mode {mode!r} is replaced by a centre crop, unless configured.")
    return {"preprocess": preprocess, "random_weights": random, "notes": notes}


def _image(config: dict[str, Any], shape: ShapeSettings) -> Any:
    depth, *size = config["input_size"]
    return example_image(depth, size, shape)
