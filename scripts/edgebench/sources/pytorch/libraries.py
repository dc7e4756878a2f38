"""The networks of timm and torchvision, with published weights, the user's or random ones."""

import inspect
import math
from collections.abc import Callable, Collection
from difflib import get_close_matches
from functools import partial
from http.client import HTTPException
from pathlib import Path
from typing import Any
from urllib.error import HTTPError

import timm
import torch
from torchvision import models

from edgebench.api.source import About, Preprocess
from edgebench.errors import Failed, Transient
from edgebench.graph.shapes import ShapeSettings, height_and_width
from edgebench.sources.download import kind_of_status
from edgebench.sources.hub_files import download_snapshot, preprocessing
from edgebench.sources.pytorch.conversion import export_pytorch
from edgebench.sources.pytorch.weights import enliven, with_state_dict

IMAGE_FAMILIES = (models, models.detection, models.segmentation)
# Their published weights, and so whatever was tuned from those, expect the input rescaled.
RESCALING = ("googlenet", "inception_v3")


def export(
    exported: Path,
    source: Path,
    library: str,
    name: str,
    random: bool,
    shape: ShapeSettings,
    weights: Path | None = None,
) -> About:
    """`timm:NAME` or `torchvision:NAME`, perhaps with the tag of its weights after a dot."""
    network = _Timm(name, shape) if library == "timm" else _Torchvision(name, shape)
    torch.manual_seed(0)
    origin: About = {}
    if random:
        model = network.build(network.classes)
    elif weights:
        model = with_state_dict(network.build, network.classes or 1, weights, f"{library}:{name}")
    else:
        model, origin = network.pretrained()
    depth, about = network.describe(model)
    return _export(model, depth, about | origin, exported, source, shape, random)


def export_hub(
    exported: Path, source: Path, repository: str, revision: str | None, shape: ShapeSettings
) -> About:
    """`hf://timm/NAME`: one of timm's repositories on the model hub."""
    model, origin = _from_hub(repository, revision, shape)
    depth, about = _Timm.describe(model)
    return _export(model, depth, about | origin, exported, source, shape, random=False)


def _export(
    model: Any,
    depth: int,
    about: About,
    exported: Path,
    source: Path,
    shape: ShapeSettings,
    random: bool,
) -> About:
    image = _example_image(depth, about["preprocess"]["size"], shape)
    if random:
        enliven(model, image)
    notes = export_pytorch(model, exported, source, shape, image)
    return about | {"random_weights": random, "notes": notes + about.get("notes", [])}


class _Timm:
    def __init__(self, name: str, shape: ShapeSettings) -> None:
        _require_known(name, [*timm.list_models(), *timm.list_models(include_tags=True)], "timm")
        self._name, self._shape, self._config = name, shape, timm.get_pretrained_cfg(name)
        self.classes: int = self._config.num_classes

    def build(self, classes: int, pretrained: bool = False) -> Any:
        options = _size_options(self._config.to_dict(), self._shape)
        return timm.create_model(self._name, pretrained, num_classes=classes, **options)

    def pretrained(self) -> tuple[Any, About]:
        name, config = self._name, self._config
        if (config.hf_hub_id or "").startswith("timm/"):
            return _from_hub(config.hf_hub_id, None, self._shape)
        if not config.has_weights:
            raise Failed(f"timm has no weights for {name}; set `weights` to a file or `random`")
        return _downloading(f"timm:{name}", lambda: self.build(self.classes, True)), {}

    @staticmethod
    def describe(model: Any) -> tuple[int, About]:
        """The image's channels, and its preprocessing."""
        config, notes = model.pretrained_cfg, []
        preprocess, mode = preprocessing(config), config.get("crop_mode", "center")
        if mode == "squash" and config["crop_pct"] == 1:
            preprocess["resize"] = "stretch"
        elif mode == "border" and config["crop_pct"] == 1:
            grey = round(255 * sum(config["mean"]) / len(config["mean"]))
            preprocess |= {"resize": "letterbox", "pad": grey}
        elif mode != "center":
            notes = [f"timm's crop mode {mode!r} is replaced by a centre crop, unless configured."]
        return config["input_size"][0], {"preprocess": preprocess, "notes": notes}


def _from_hub(repository: str, revision: str | None, shape: ShapeSettings) -> tuple[Any, About]:
    snapshot = download_snapshot(repository, revision)
    options = _size_options(snapshot.timm_config, shape)
    model = timm.create_model(f"local-dir:{snapshot.folder}", pretrained=True, **options)
    return model, {"origin": snapshot.origin}


def _size_options(config: dict[str, Any], shape: ShapeSettings) -> dict[str, Any]:
    """A transformer is built for one size."""
    depth, *usual = config["input_size"]
    size = tuple(_example_image(depth, usual, shape).shape[2:])
    return {"img_size": size} if list(size) != usual and config.get("fixed_input_size") else {}


class _Torchvision:
    def __init__(self, name: str, shape: ShapeSettings) -> None:
        known = _published_weights()
        _require_known(name, known, "torchvision")
        self._name, self._shape, self._weights = name, shape, known[name]
        self._architecture, self._transform = name.partition(".")[0], known[name].transforms()
        self.classes = len(self._weights.meta["categories"])

    def build(self, classes: int) -> Any:
        return models.get_model(self._architecture, num_classes=classes, **self._options())

    def pretrained(self) -> tuple[Any, About]:
        build = partial(models.get_model, self._architecture, weights=self._weights)
        origin = f"torchvision:{self._architecture}.{self._weights.name}"
        return _downloading(f"torchvision:{self._name}", build), {"origin": origin}

    def describe(self, model: Any) -> tuple[int, About]:
        return 3, {"preprocess": _preprocessing(self._transform, model)}

    def _options(self) -> dict[str, Any]:
        """The network as the published weights have it, with nothing downloaded."""
        if self._architecture in RESCALING:
            return {"transform_input": True, "aux_logits": False, "init_weights": False}
        if self._architecture.startswith("vit_"):
            image = _example_image(3, self._transform.crop_size * 2, self._shape)
            return {"image_size": image.shape[-1]}
        parameters = inspect.signature(models.get_model_builder(self._architecture)).parameters
        return {"weights_backbone": None} if "weights_backbone" in parameters else {}


def _published_weights() -> dict[str, Any]:
    known = {}
    for family in IMAGE_FAMILIES:
        for name in models.list_models(family):
            choices = models.get_model_weights(name)
            known[name] = choices.DEFAULT
            known |= {f"{name}.{tag}": each for tag, each in choices.__members__.items()}
    return known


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


def _require_known(name: str, known: Collection[str], library: str) -> None:
    if name not in known:
        nearest = get_close_matches(name.lower(), known, n=1, cutoff=0)
        raise Failed(f"{library} has no {name!r}; did you mean {nearest[0]!r}?")


def _example_image(depth: int, size: list[int], shape: ShapeSettings) -> torch.Tensor:
    """Of the config's size, or else the library's."""
    stated = next(iter(shape["shapes"].values()), [])[2:] or shape["size"]
    return torch.rand(1, depth, *height_and_width(stated or size))


def _downloading(name: str, build: Callable[[], Any]) -> Any:
    """For weights that the library fetches by itself."""
    advice = "or set `weights` to a file or `random`"
    try:
        return build()
    except HTTPError as error:
        message = (
            f"{error.url} answered {error.code} for the weights of {name}; try later, {advice}"
        )
        raise kind_of_status(error.code)(message) from error
    except (OSError, HTTPException) as error:
        raise Transient(
            f"the weights of {name} could not be downloaded ({error}); connect, {advice}"
        ) from error
    except RuntimeError as error:
        if "invalid hash value" not in str(error):
            raise
        raise Transient(f"the weights of {name} arrived damaged: {error}") from error
