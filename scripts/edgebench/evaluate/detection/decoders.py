"""The decoder that a model's config names."""

from pathlib import Path

from edgebench.evaluate.detection.custom import UsersDecoder
from edgebench.evaluate.detection.decoder import Decoder, Detector
from edgebench.evaluate.detection.finished import FinishedBoxes
from edgebench.evaluate.detection.yolo import Darknet, YoloV5, YoloV8, YoloX

BUILT_IN: dict[str, type[Decoder]] = {
    "yolox": YoloX,
    "yolov5": YoloV5,
    "yolov8": YoloV8,
    "darknet": Darknet,
    "boxes": FinishedBoxes,
}


def decoder_of(detector: Detector) -> Decoder:
    if file := detector.layout["file"]:
        return UsersDecoder(detector, Path(file))
    return BUILT_IN[detector.layout["decode"]](detector)
