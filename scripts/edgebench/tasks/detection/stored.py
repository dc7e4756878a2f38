"""What is kept of a detector's answers: records of a fixed size, appended image by image."""

from pathlib import Path

import numpy as np

from edgebench.api.tensors import Array
from edgebench.files import append_bytes
from edgebench.tasks.detection.coco import MATCH
from edgebench.tasks.detection.device.boxes import Detections

BOX = np.dtype([("image", "i4"), ("label", "i4"), ("score", "f4"), ("box", "f4", 4)])


def append_boxes(folder: Path, image: int, found: Detections) -> None:
    rows = np.empty(len(found), BOX)
    rows["image"], rows["label"] = image, found.labels
    rows["score"], rows["box"] = found.scores, found.corners
    append_bytes(folder / "boxes.bin", rows.tobytes())


def read_boxes(folder: Path) -> Array:
    """Each image's best box, and all of the first few images', in the image's own pixels."""
    return np.fromfile(folder / "boxes.bin", BOX)


def append_matches(folder: Path, matches: Array) -> None:
    append_bytes(folder / "matches.bin", matches.tobytes())


def read_matches(folder: Path) -> Array:
    return np.fromfile(folder / "matches.bin", MATCH)
