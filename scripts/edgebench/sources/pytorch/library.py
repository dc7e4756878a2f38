"""What timm and torchvision have in common."""

from collections.abc import Callable, Collection
from difflib import get_close_matches
from http.client import HTTPException
from typing import Any
from urllib.error import HTTPError

import torch

from edgebench.errors import Failed, Transient
from edgebench.graph.shapes import ShapeSettings, height_and_width
from edgebench.sources.download import kind_of_status


def require_known(name: str, known: Collection[str], library: str) -> None:
    if name not in known:
        nearest = get_close_matches(name.lower(), known, n=1, cutoff=0)
        raise Failed(f"{library} has no {name!r}; did you mean {nearest[0]!r}?")


def example_image(depth: int, size: list[int], shape: ShapeSettings) -> torch.Tensor:
    """Of the config's size, or else the library's."""
    stated = next(iter(shape["shapes"].values()), [])[2:] or shape["size"]
    return torch.rand(1, depth, *height_and_width(stated or size))


def downloading(name: str, build: Callable[[], Any]) -> Any:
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
