"""The timm ResNets on the model hub, loaded by keras-hub so that PyTorch is not needed."""

from pathlib import Path
from typing import Any

import keras_hub
from huggingface_hub import errors, hf_hub_download

from edgebench.errors import Failed, Transient
from edgebench.files import read_json, sha256_of
from edgebench.graph.shapes import ShapeSettings
from edgebench.sources.contract import About
from edgebench.sources.tensorflow.keras_model import export_keras

PINNED_REVISIONS = {
    "timm/resnet18.a1_in1k": "491b427b45c94c7fb0e78b5474cc919aff584bbf",
    "timm/resnet50.a1_in1k": "767268603ca0cb0bfe326fa87277f19c419566ef",
}
WEIGHTS_SHA256 = {
    "491b427b45c94c7fb0e78b5474cc919aff584bbf": (
        "80c49dee3da4822c009c5a7fe591e9223c5a2cfcf95a4067ca4dfb5a7b89c612"
    ),
    "767268603ca0cb0bfe326fa87277f19c419566ef": (
        "773525d5821de224f8f30c33377b7a795d7863e08522698200d3217d3f2a41bb"
    ),
}


def export(
    exported: Path, source: Path, repository: str, revision: str | None, shape: ShapeSettings
) -> About:
    snapshot = _download(repository, revision or PINNED_REVISIONS.get(repository))
    preprocess = _preprocessing(read_json(snapshot / "config.json")["pretrained_cfg"])
    model = keras_hub.models.ImageClassifier.from_preset(str(snapshot), preprocessor=None)
    export_keras(model, exported, source, shape | {"size": shape["size"] or preprocess["size"]})
    return {"origin": f"hf://{repository}@{snapshot.name}", "preprocess": preprocess}


def _download(repository: str, revision: str | None) -> Path:
    """The hub cache's folder for the revision, which is named after its commit."""
    try:
        snapshot = Path(hf_hub_download(repository, "config.json", revision=revision)).parent
        weights = Path(hf_hub_download(repository, "model.safetensors", revision=snapshot.name))
    except (errors.RepositoryNotFoundError, errors.RevisionNotFoundError) as error:
        raise Failed(f"the model hub has no {repository} at {revision or 'main'}") from error
    except Exception as error:
        raise Transient(f"{repository} could not be downloaded: {error}") from error
    found = sha256_of(weights)
    if found != WEIGHTS_SHA256.get(snapshot.name, found):
        weights.resolve().unlink()
        raise Transient(f"the weights of {repository} arrived damaged (SHA-256 {found})")
    return snapshot


def _preprocessing(timm_config: dict[str, Any]) -> dict[str, Any]:
    return {
        "size": timm_config["input_size"][1:],
        "resize": "center_crop",
        "crop": timm_config["crop_pct"],
        "interpolation": timm_config["interpolation"],
        "scale": 255,
        "mean": timm_config["mean"],
        "std": timm_config["std"],
    }
