"""A cfg and its weights, straight to ONNX. The outputs are what the yolo layers read."""

from pathlib import Path

import onnx

from edgebench.api.source import About, Preprocess
from edgebench.files import require_free_space
from edgebench.graph.shapes import DynamicShape, ShapeSettings, fix_shapes, height_and_width
from edgebench.sources.darknet.graph import to_onnx
from edgebench.sources.darknet.layers import Net
from edgebench.sources.darknet.network import Network
from edgebench.sources.darknet.weights import EPSILON, Weights, random_weights, read_weights

LETTERBOX: Preprocess = {"resize": "letterbox", "anchor": "center", "pad": 128}
OPENCV_EPSILON = 1e-6


def export(
    exported: Path,
    source: Path,
    file: Path,
    shape: ShapeSettings,
    random: bool,
    weights: Path | None = None,
) -> About:
    network = Network(file)
    batch, _, *size = _input_shape(network.image, shape)
    numbers = read_weights(weights, network) if weights else random_weights(network)
    require_free_space(source, 2 * numbers.numbers.nbytes, "the exported model")
    onnx.save(to_onnx(network, numbers, batch, size), exported)
    _leave_for_opencv(network, numbers, source)
    resize: Preprocess = LETTERBOX if network.image.letterbox else {"resize": "stretch"}
    about: About = {
        "preprocess": {"size": size, "scale": 255, **resize},
        "heads": {head.inputs[0].name: head.head for head in network.heads},
        "random_weights": random,
    }
    if any(head.suppression == "diounms" for head in network.heads):
        about["notes"] = ["The cfg asks for nms_kind=diounms, but boxes are suppressed by IoU."]
    return about


def _input_shape(image: Net, settings: ShapeSettings) -> list[int]:
    """The cfg's own batch is for training, and its size gives way to the config's."""
    size: DynamicShape = [None, None]
    if settings["size"] or image.name not in settings["shapes"]:
        size = [*height_and_width(settings["size"] or image.size)]
    return fix_shapes({image.name: [None, image.channels, *size]}, settings)[image.name]


def _leave_for_opencv(network: Network, weights: Weights, source: Path) -> None:
    """OpenCV's defaults and epsilon are not Darknet's, so its copies depend on neither."""
    (source / "model.cfg").write_text(network.spelled_out(), encoding="utf-8")
    for parameters in weights.parameters.values():
        parameters.variance[:] += EPSILON - OPENCV_EPSILON
    weights.save(source / "model.weights")
