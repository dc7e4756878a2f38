"""The steps before and after the network, as pipeline.json describes them."""

import json
from pathlib import Path
from typing import Any, Dict, List, Optional, Tuple

import numpy as np

from edgebench.agent.feeds import normalize
from edgebench.agent.pipeline import DESCRIPTION
from edgebench.agent.pipeline.geometry import Geometry, fit, place
from edgebench.agent.pipeline.images import read_image
from edgebench.agent.pipeline.outputs import as_real_numbers, best_classes, class_scores
from edgebench.api.tensors import Tensors
from edgebench.tasks.detection.device.decoder import Detector
from edgebench.tasks.detection.device.decoders import decoder_of, find

Answer = List[Dict[str, Any]]  # classes or boxes, best first


class Pipeline:
    def __init__(self, folder: Path, confidence: Optional[float] = None) -> None:
        """`confidence` is in place of the one that quality was measured with."""
        self._about = about = json.loads((folder / DESCRIPTION).read_text(encoding="utf-8"))
        self.batch: int = about["batch"]
        self._geometry = geometry = Geometry(**about["geometry"])
        if about["layout"]:
            if confidence is not None:
                about["selection"]["confidence"] = confidence
            layout = dict(about["layout"])
            if layout["file"]:
                layout.update(
                    {key: str(folder.resolve() / layout[key]) for key in ("file", "folder")}
                )
            sides = geometry.height, geometry.width
            self._decoder = decoder_of(Detector(about["outputs"], self.batch, *sides, layout))

    def read(self, file: Path) -> Any:
        """An image file, as the data set's were read."""
        return read_image(file, self._about["float_white"])

    def preprocess(self, images: List[Any]) -> Tensors:
        """Of Pillow's RGB images. A short batch repeats its last one."""
        pixels = [fit(image, self._geometry) for image in images]
        pixels += pixels[-1:] * (self.batch - len(pixels))
        return {self._about["input"]: normalize(np.stack(pixels), **self._about["normalize"])}

    def postprocess(self, outputs: Tensors, images: List[Any]) -> List[Answer]:
        about = self._about
        outputs = as_real_numbers(outputs, about["outputs"])
        if about["layout"]:
            return [self._boxes(outputs, n, image.size) for n, image in enumerate(images)]
        if about["scores"]:
            return self._classes(outputs, about["scores"])[: len(images)]
        shapes = [{"output": name, "shape": each.shape} for name, each in outputs.items()]
        return [shapes] * len(images)

    def _classes(self, outputs: Tensors, name: str) -> List[Answer]:
        is_sigmoid = self._about["outputs"][name]["sigmoid"]
        scores = class_scores(outputs[name], self.batch, is_sigmoid, self._about["background"])
        return [
            [self._named(label, row[label]) for label in best if row[label] != -np.inf]
            for row, best in zip(scores, best_classes(scores))
        ]

    def _boxes(self, outputs: Tensors, sample: int, size: Tuple[int, int]) -> Answer:
        image = {"size": size, "placement": np.array(place(*size, self._geometry))}
        found = find(self._decoder, outputs, sample, self._about["selection"]).in_original(image)
        return [
            dict(self._named(label, score), box=corners)
            for corners, score, label in zip(found.corners.tolist(), found.scores, found.labels)
        ]

    def _named(self, label: int, score: float) -> Dict[str, Any]:
        names = self._about["class_names"] or []
        name = names[label] if label < len(names) else None
        return {"class": int(label), "name": name, "score": float(score)}
