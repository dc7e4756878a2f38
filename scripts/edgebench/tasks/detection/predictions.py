"""A detector's outputs, reduced image by image to what its quality and the report need."""

from pathlib import Path
from typing import Any

from edgebench.api.tensors import Tensors
from edgebench.errors import Failed
from edgebench.tasks.detection import stored
from edgebench.tasks.detection.coco import match_image
from edgebench.tasks.detection.device.boxes import Detections
from edgebench.tasks.detection.device.decoder import Detector
from edgebench.tasks.detection.device.decoders import decoder_of, find
from edgebench.tasks.prepared import SHOWN_SAMPLES, Prepared
from edgebench.tasks.settings import Selection


class Answers:
    def __init__(
        self,
        interface: dict[str, Any],
        prepared: Prepared,
        selection: Selection,
        folder: Path,
        is_reference: bool,
    ) -> None:
        assert prepared.layout and prepared.input_size
        self._prepared, self._selection, self._folder = prepared, selection, folder
        self._batch, (height, width) = interface["batch"], prepared.input_size
        detector = Detector(interface["outputs"], self._batch, height, width, prepared.layout)
        self._is_reference = is_reference
        self._decoder = decoder_of(detector)
        self._done = 0

    def add(self, outputs: Tensors) -> None:
        if self._is_reference:
            self._decoder.check_values(outputs)
        for sample in range(min(self._batch, self._prepared.count - self._done)):
            self._add_image(self._done, find(self._decoder, outputs, sample, self._selection))
            self._done += 1

    def _add_image(self, image: int, found: Detections) -> None:
        found = self._of_known_classes(found).in_original(self._prepared.images[image])
        stored.append_boxes(self._folder, image, found[: None if image < SHOWN_SAMPLES else 1])
        if self._prepared.objects is not None:
            matches = match_image(image, found, self._prepared.objects_in(image))
            stored.append_matches(self._folder, matches)

    def _of_known_classes(self, found: Detections) -> Detections:
        classes = self._prepared.classes
        if classes is None:
            return found
        if self._decoder.classes not in (None, classes):
            raise Failed(
                f"the decoder gives scores for {self._decoder.classes} classes, but there are "
                f"{classes}; list the model's in its `classes`, to match them by name"
            )
        if self._is_reference and len(found) and found.labels.max() >= classes:
            raise Failed(
                f"the model answers with class {found.labels.max()}, but there are {classes} "
                "classes; list the model's under `classes`, or set `category_ids: true` if it "
                "answers with the annotation file's ids"
            )
        return found[found.labels < classes]
