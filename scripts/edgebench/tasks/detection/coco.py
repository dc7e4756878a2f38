"""COCO's evaluation by pycocotools, an image and then a class at a time.

Given a whole data set it keeps a dictionary for every box, gigabytes for 5,000 images. Between its
two steps, matching and accumulating, a box needs only a MATCH.
"""

import io
from contextlib import redirect_stdout
from typing import Any

import numpy as np
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval, Params

from edgebench.api.tensors import Array
from edgebench.tasks.detection.device.boxes import Detections

IOU_THRESHOLDS = Params("bbox").iouThrs
RECALLS = Params("bbox").recThrs
# `matched` and `ignored` have a bit for each IoU threshold. A box on a crowd is ignored.
MATCH = np.dtype(
    [("image", "i4"), ("label", "i4"), ("score", "f4"), ("matched", "u2"), ("ignored", "u2")]
)
BITS = 1 << np.arange(len(IOU_THRESHOLDS), dtype=np.uint16)


def match_image(image: int, found: Detections, objects: Array) -> Array:
    """As COCO has it, only an image's best 100 boxes of each class count."""
    labels = sorted({*found.labels.tolist()})
    evaluation = _evaluation(labels)
    with redirect_stdout(io.StringIO()):
        evaluation.cocoGt = _coco(objects["box"], objects["label"], iscrowd=objects["crowd"])
        evaluation.cocoDt = _coco(found.corners, found.labels, score=found.scores)
        evaluation.evaluate()
    matches = [np.empty(0, MATCH)]
    for of_class in evaluation.evalImgs:
        rows = np.empty(len(of_class["dtScores"]), MATCH)
        rows["image"], rows["label"] = image, of_class["category_id"]
        rows["score"] = of_class["dtScores"]
        rows["matched"] = BITS @ (of_class["dtMatches"] > 0)
        rows["ignored"] = BITS @ of_class["dtIgnore"]
        matches.append(rows)
    return np.concatenate(matches)


def class_precision(matches: Array, objects: int) -> Array:
    """Of one class, at each IoU threshold and each recall."""
    evaluation = _evaluation([0])
    evaluation.params.maxDets = [len(matches)]
    evaluation._paramsEval = evaluation.params
    evaluation.evalImgs = [
        {
            "dtScores": matches["score"],
            "dtMatches": BITS[:, None] & matches["matched"] > 0,
            "dtIgnore": BITS[:, None] & matches["ignored"] > 0,
            "gtIgnore": np.zeros(objects),
        }
    ]
    with redirect_stdout(io.StringIO()):
        evaluation.accumulate()
    return evaluation.eval["precision"][:, :, 0, 0, 0]


def _evaluation(labels: list[int]) -> Any:
    evaluation = COCOeval(iouType="bbox")
    params = evaluation.params
    params.imgIds, params.catIds = [0], labels
    params.areaRng, params.areaRngLbl = params.areaRng[:1], params.areaRngLbl[:1]  # all sizes
    return evaluation


def _coco(corners: Array, labels: Array, **columns: Array) -> Any:
    sizes = corners[:, 2:] - corners[:, :2]
    columns |= {
        "id": np.arange(len(labels)) + 1,  # 0 would mean unmatched
        "category_id": labels,
        "bbox": np.hstack([corners[:, :2], sizes]),
        "area": sizes.prod(axis=1).clip(0),
    }
    rows = zip(*(column.tolist() for column in columns.values()), strict=True)
    coco = COCO()
    coco.dataset = {
        "annotations": [dict(zip(columns, row, strict=True), image_id=0) for row in rows]
    }
    coco.createIndex()
    return coco
