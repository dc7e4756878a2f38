"""Weights for a network that a library builds: from the user's state dict, or random."""

import argparse
import re
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import safetensors.torch
import torch
from torch.nn.modules.batchnorm import _BatchNorm as BatchNorm

from edgebench.errors import Failed
from edgebench.sources.pytorch.network import Tensors

CHECKPOINT_KEYS = ("state_dict", "model_state_dict", "model", "net")
WRAPPER_PREFIXES = ("module.", "_orig_mod.", "model.")
TRAINING_ONLY = r"(?i)^aux|num_batches_tracked$"
NOISE_IMAGES = 8
NOISE_GRIDS = (1, 4, 16, 64)
BRANCH_GAIN = 0.25


def with_state_dict(build: Callable[[int], Any], classes: int, file: Path, name: str) -> Any:
    """`build` makes the network for a number of classes, which the file decides."""
    model = build(classes)
    built = model.state_dict()
    state = _unprefixed(_read(file), built)
    if misfits := _misfits(state, built):
        # The last of them is in the head, whose length is proportional to the classes.
        found, wanted = state[misfits[-1]].shape, built[misfits[-1]].shape
        if found[1:] == wanted[1:] and (own := classes * found.numel() // wanted.numel()):
            model = build(own)
            built = model.state_dict()
    if problem := _problem(state, built):
        raise Failed(f"{file} does not fit {name}: {problem}")
    model.load_state_dict(state, strict=False)
    return model


@torch.no_grad()
def enliven(model: Any, image: torch.Tensor) -> None:
    """A freshly built network gives the same answer to every input: heads and residual branches
    start at zero, and without its statistics batch normalization lets the signal fade."""
    for name, weight in model.named_parameters():
        if name.endswith("weight") and not weight.any():
            if weight.dim() == 1:
                weight.fill_(BRANCH_GAIN)
            else:
                torch.nn.init.kaiming_normal_(weight)
    model.eval()
    norms = [each for each in model.modules() if isinstance(each, BatchNorm)]
    for norm in norms:
        norm.reset_running_stats()
        norm.momentum, norm.training = None, True
    if norms:
        model(_like_photos(image))
    model.eval()


def _like_photos(image: torch.Tensor) -> torch.Tensor:
    """Noise at every scale. White noise would be pooled away, and a photo is not."""
    _, depth, *size = image.shape
    grids = [torch.randn(NOISE_IMAGES, depth, side, side) for side in NOISE_GRIDS]
    layers = [torch.nn.functional.interpolate(grid, size, mode="bilinear") for grid in grids]
    return torch.stack(layers).sum(0) / len(layers) ** 0.5


def _read(file: Path) -> Tensors:
    try:
        if file.suffix.lower() == ".safetensors":
            return safetensors.torch.load_file(file)
        with torch.serialization.safe_globals([argparse.Namespace]):  # in timm's checkpoints
            content = torch.load(file, map_location="cpu", weights_only=True)
    except MemoryError:
        raise
    except Exception as error:
        raise Failed(
            f"{file} is not a whole file of plain tensors; write one with "
            "torch.save(model.state_dict(), FILE)"
        ) from error
    nested = [content.get(key) for key in CHECKPOINT_KEYS] if isinstance(content, Mapping) else []
    for each in [*nested, content]:
        if isinstance(each, Mapping) and each and all(map(torch.is_tensor, each.values())):
            return dict(each)
    raise Failed(f"{file} holds no state dict, alone or under {', '.join(CHECKPOINT_KEYS)}")


def _unprefixed(state: Tensors, built: Tensors) -> Tensors:
    """DataParallel, torch.compile and Lightning each put a name before all the others."""
    for prefix in WRAPPER_PREFIXES:
        if not state.keys() & built.keys() and all(key.startswith(prefix) for key in state):
            return _unprefixed({k.removeprefix(prefix): v for k, v in state.items()}, built)
    return state


def _misfits(state: Tensors, built: Tensors) -> list[str]:
    return [key for key in built if key in state and state[key].shape != built[key].shape]


def _problem(state: Tensors, built: Tensors) -> str | None:
    for key in _misfits(state, built):
        return f"{key} has the shape {list(state[key].shape)}, not {list(built[key].shape)}"
    for verb, some, others in (("lacks", built, state), ("has no place for", state, built)):
        keys = [key for key in some if key not in others and not re.search(TRAINING_ONLY, key)]
        if keys:
            who = "it" if some is built else "the network"
            return f"{who} {verb} {len(keys)} tensors, such as {keys[0]}"
    return None
