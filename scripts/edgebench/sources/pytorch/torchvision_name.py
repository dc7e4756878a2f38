"""`torchvision:NAME` or `torchvision:NAME.WEIGHTS`, with its weights, the user's or random ones."""

import inspect
import math
from pathlib import Path
from typing import Any

import torch
from torchvision import models

from edgebench.api.source import About, Preprocess
from edgebench.graph.shapes import ShapeSettings
from edgebench.sources.pytorch.conversion import export_pytorch
from edgebench.sources.pytorch.library import downloading, example_image, require_known
from edgebench.sources.pytorch.weights import enliven, with_state_dict

IMAGE_FAMILIES = (models, models.detection, models.segmentation)
# Their published weights, and so whatever was tuned from those, expect the input rescaled.
RESCALING = ("googlenet", "inception_v3")


def export(
    exported: Path,
    source: Path,
    name: str,
    random: bool,
    shape: ShapeSettings,
    weights: Path | None = None,
) -> About:
    known = _published_weights()
    require_known(name, known, "torchvision")
    architecture, published = name.partition(".")[0], known[name]
    classes, transform = len(published.meta["categories"]), published.transforms()
    torch.manual_seed(0)

    def build(classes: int) -> Any:
        options = _untrained_options(architecture, transform, shape)
        return models.get_model(architecture, num_classes=classes, **options)

    if random:
        model = build(classes)
    elif weights:
        model = with_state_dict(build, classes, weights, f"torchvision:{name}")
    else:
        model = downloading(
            f"torchvision:{name}", lambda: models.get_model(architecture, weights=published)
        )
    preprocess = _preprocessing(transform, model)
    image = example_image(3, preprocess["size"], shape)
    if random:
        enliven(model, image)
    notes = export_pytorch(model, exported, source, shape, image)
    about: About = {"preprocess": preprocess, "random_weights": random, "notes": notes}
    if not (random or weights):
        about["origin"] = f"torchvision:{architecture}.{published.name}"
    return about


def _published_weights() -> dict[str, Any]:
    known = {}
    for family in IMAGE_FAMILIES:
        for name in models.list_models(family):
            choices = models.get_model_weights(name)
            known[name] = choices.DEFAULT
            known |= {f"{name}.{tag}": each for tag, each in choices.__members__.items()}
    return known


def _untrained_options(architecture: str, transform: Any, shape: ShapeSettings) -> dict[str, Any]:
    """The network as the published weights have it, with nothing downloaded."""
    if architecture in RESCALING:
        return {"transform_input": True, "aux_logits": False, "init_weights": False}
    if architecture.startswith("vit_"):
        return {"image_size": example_image(3, transform.crop_size * 2, shape).shape[-1]}
    parameters = inspect.signature(models.get_model_builder(architecture)).parameters
    return {"weights_backbone": None} if "weights_backbone" in parameters else {}


def _preprocessing(transform: Any, model: Any) -> Preprocess:
    if not hasattr(transform, "mean"):  # a detector, which normalizes by itself
        if fixed := model.transform.fixed_size:
            return {"size": list(reversed(fixed)), "scale": 255}
        return {"size": [model.transform.min_size[-1]] * 2, "resize": "letterbox", "scale": 255}
    (side,) = transform.resize_size
    values: Preprocess = {"scale": 255, "mean": transform.mean, "std": transform.std}
    values["interpolation"] = transform.interpolation.value
    if not hasattr(transform, "crop_size"):  # segmentation
        return {"size": [side, side], **values}
    (cropped,) = transform.crop_size
    crop = math.floor(1e4 * cropped / side) / 1e4  # so that size / crop is not a pixel short
    return {"size": [cropped, cropped], "resize": "center_crop", "crop": crop, **values}
