"""The decoder that a model's config names, and the boxes of one sample that count."""

from pathlib import Path
from typing import Any, Dict, Mapping, Type

import numpy as np

from edgebench.api.tensors import Tensors
from edgebench.tasks.detection.device.boxes import Detections, suppress
from edgebench.tasks.detection.device.custom import UsersDecoder
from edgebench.tasks.detection.device.decoder import Decoder, Detector
from edgebench.tasks.detection.device.finished import FinishedBoxes
from edgebench.tasks.detection.device.yolo import Darknet, YoloV5, YoloV8, YoloX

BUILT_IN: Dict[str, Type[Decoder]] = {
    "yolox": YoloX,
    "yolov5": YoloV5,
    "yolov8": YoloV8,
    "darknet": Darknet,
    "boxes": FinishedBoxes,
}


def decoder_of(detector: Detector) -> Decoder:
    if detector.layout["file"]:
        return UsersDecoder(detector, Path(detector.layout["file"]))
    return BUILT_IN[detector.layout["decode"]](detector)


def find(
    decoder: Decoder, outputs: Tensors, sample: int, selection: Mapping[str, Any]
) -> Detections:
    """Best first, in the pixels of the network's input."""
    with np.errstate(all="ignore"):  # a variant's NaN is reported as a fault of its outputs
        found = decoder.decode(outputs, sample, selection["confidence"])
    found = found[np.isfinite(found.corners).all(axis=1)]
    if decoder.needs_nms:
        return suppress(found, selection["nms_iou"], selection["max_detections"])
    return found.best(selection["max_detections"])
