"""timm's repositories on the model hub, as both Keras and PyTorch read them."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from huggingface_hub import errors, hf_hub_download

from edgebench.api.source import Preprocess
from edgebench.errors import Failed, Transient
from edgebench.files import read_json, sha256_of
from edgebench.sources.download import kind_of_status

WEIGHTS = "model.safetensors"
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


@dataclass(frozen=True)
class Snapshot:
    repository: str
    folder: Path  # in the hub's cache, which names it after the commit

    @property
    def origin(self) -> str:
        return f"hf://{self.repository}@{self.folder.name}"

    @property
    def timm_config(self) -> dict[str, Any]:
        return read_json(self.folder / "config.json")["pretrained_cfg"]


def download_snapshot(repository: str, revision: str | None) -> Snapshot:
    folder = _fetch(repository, "config.json", revision or PINNED_REVISIONS.get(repository)).parent
    weights = _fetch(repository, WEIGHTS, folder.name)
    found = sha256_of(weights)
    if found != WEIGHTS_SHA256.get(folder.name, found):
        weights.resolve().unlink()
        raise Transient(f"the weights of {repository} arrived damaged (SHA-256 {found})")
    return Snapshot(repository, folder)


def preprocessing(timm_config: dict[str, Any]) -> Preprocess:
    return {
        "size": list(timm_config["input_size"][1:]),
        "resize": "center_crop",
        "crop": timm_config["crop_pct"],
        "interpolation": timm_config["interpolation"],
        "scale": 255,
        "mean": list(timm_config["mean"]),
        "std": list(timm_config["std"]),
    }


def _fetch(repository: str, name: str, revision: str | None) -> Path:
    try:
        return Path(hf_hub_download(repository, name, revision=revision))
    except errors.GatedRepoError as error:
        raise Failed(f"{repository} is gated; accept its terms and set HF_TOKEN") from error
    except (errors.RepositoryNotFoundError, errors.RevisionNotFoundError) as error:
        raise Failed(f"the model hub has no {repository} at {revision or 'main'}") from error
    except errors.RemoteEntryNotFoundError as error:
        raise Failed(f"{repository} on the model hub has no {name}") from error
    except Exception as error:
        # The client reports any other answer as a miss in its cache, with the answer as the cause.
        cause = error if isinstance(error, errors.HfHubHTTPError) else error.__cause__ or error
        if isinstance(cause, errors.HfHubHTTPError):
            status = cause.response.status_code
            message = f"the model hub answered {status} for {repository}"
            raise kind_of_status(status)(message) from error
        raise Transient(f"{repository} could not be downloaded: {cause}") from error
