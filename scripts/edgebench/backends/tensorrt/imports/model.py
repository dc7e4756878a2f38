"""The study's model at the batch of a log."""

import math
from typing import Any

from edgebench.analysis.layers.network import Network
from edgebench.api.interface import Interface
from edgebench.backends.tensorrt.imports.settings import Settings
from edgebench.errors import Failed


def batch_of(
    stated: int | None, settings: Settings, interface: Interface | None
) -> tuple[int | None, list[str]]:
    """The entry's, or else the log's, or else the model's; and notes for the report."""
    if stated and settings.batch and stated != settings.batch:
        raise Failed(f"`batch` is {stated}, but the log is of a run at batch {settings.batch}")
    batch, notes = stated or settings.batch, []
    if settings.ignored_batch:
        notes.append(
            f"--batch={settings.ignored_batch} has no effect on an ONNX model: the batch that ran "
            "is the one in the model's file."
        )
    if not batch and interface:
        batch = interface["batch"]
        notes.append(f"Neither the entry nor the log tells the batch; the model's is {batch}.")
    return batch, notes


def require_same_inputs(settings: Settings, interface: Interface) -> None:
    """At another size, the model's MACs are not the log's. The layout does not matter."""
    ours = [each["shape"] for each in interface["inputs"].values()]
    if len(ours) != len(settings.shapes) or not settings.batch:
        return
    if _sizes(ours) != _sizes(settings.shapes):
        raise Failed(
            f"the log's inputs are {_text(settings.shapes)}, but the model's are {_text(ours)}; "
            "give the model the log's `size` or `shapes`"
        )


def rescale(network: Network, own_batch: int, batch: int) -> None:
    """MACs and activations grow with the batch, and weights do not."""
    network.macs = {name: macs and macs * batch // own_batch for name, macs in network.macs.items()}
    weights = {tensor.name for tensor in network.graph.initializer}
    for name, tensor in network.tensors.items():
        if name not in weights and tensor.is_static:
            size = math.prod(length or 0 for length in tensor.shape)
            network.tensors[name] = tensor._replace(shape=[size * batch // own_batch])


def _sizes(shapes: Any) -> list[int]:
    return sorted(math.prod(shape[1:]) for shape in shapes)


def _text(shapes: Any) -> str:
    return " and ".join("x".join(map(str, shape)) for shape in shapes)
