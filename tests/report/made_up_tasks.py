"""Gives made-up rows the detail of a classifier or a detector. Lower quality means more damage."""

from collections import Counter

import numpy as np
from PIL import Image

from report.made_up_rows import QUALITY
from support.tasks import task_detail

DECODING = {"decode": "yolox", "confidence": 0.001, "nms_iou": 0.65, "max_detections": 300}
PICTURE_SIZES = [(480, 360), (320, 480), (480, 120), (32, 32)]


def awkward_names(classes):
    kinds = ["$x^$ {}", "a|b <b>{}", "_café_ {}", "a very long name, " * 5 + "{}", "*{}*"]
    return [kinds[index % len(kinds)].format(index) for index in range(classes)]


def as_classifier(rows, classes, names=None, samples=1000):
    random = np.random.default_rng(0)
    labels = random.integers(0, classes, samples)
    reference = (labels + (random.random(samples) > 0.7) * random.geometric(0.5, samples)) % classes
    for row in _measured(rows):
        changed = random.random(samples) < _damage(row)
        answers = np.where(changed, random.integers(-1, classes, samples), reference)
        cells = {"variant": _cells(labels, answers), "reference": _cells(labels, reference)}
        row["detail"] |= {"classes": classes, "class_names": names, "figures": cells}
    return rows


def as_detector(rows, classes, folder, names=None, labelled=True):
    random = np.random.default_rng(0)
    objects = np.append(40, random.geometric(0.08, classes - 1) - 1)
    scores = random.uniform(0.1, 0.7, classes)
    truths = [_boxes(random, count, classes) for count in (3, 20, 0, 1)]
    for number, size in enumerate(PICTURE_SIZES):
        Image.radial_gradient("L").resize(size).save(folder / f"{number}.jpg")
    for row in _measured(rows):
        damage = _damage(row)
        examples = [
            {
                "picture": str(folder / f"{number}.jpg"),
                "name": f"$photo$ <b>{number}.jpg",
                "truth": truth if labelled else None,
                "variant": [[box[0] + damage, *box[1:], 0.8] for box in truth],
                "reference": [[*box, 0.8] for box in truth],
            }
            for number, truth in enumerate(truths)
        ]
        curves = {
            "variant": _curves(scores, objects, damage, random),
            "reference": _curves(scores, objects, 0, random),
            "objects_by_class": objects.tolist(),
        }
        detection = {"examples": examples} | (curves if labelled else {})
        row["detail"] |= {"class_names": names, "figures": detection, "decoding": DECODING}
        row["detail"]["task"] = task_detail("detection")
        row["detail"]["other_metrics"] = {"ap50": 0.851, "ap75": 0.623} if labelled else {}
        row |= dict.fromkeys(["top5", "top5_low", "top5_high", "sqnr_db"])
        if labelled:
            row |= {"metric": "map", "ap50": 0.851, "ap75": 0.623}
        else:
            row |= dict.fromkeys(QUALITY.split())
    return rows


def _measured(rows):
    return [row for row in rows if row["status"] == "ok"]


def _damage(row):
    return min(1, -5 * row["quality_delta"])


def _cells(labels, answers):
    pairs = Counter(zip(labels.tolist(), answers.tolist(), strict=True))
    return [[*pair, count] for pair, count in pairs.items()]


def _boxes(random, count, classes):
    corners = np.sort(random.random((count, 2, 2)), axis=1).reshape(count, 4)
    return [[*box, int(random.integers(classes))] for box in corners.tolist()]


def _curves(scores, objects, damage, random):
    recall = np.linspace(0, 1, 101)
    moved = (scores + damage * random.normal(-0.5, 3 / np.sqrt(objects + 1))).clip(0, 1)
    return {
        "precision_50": ((1 - damage) * (1 - recall**3)).tolist(),
        "precision_75": ((1 - damage) ** 2 * (1 - recall**1.5)).tolist(),
        "ap_by_iou": ((1 - damage) * np.linspace(0.95, 0.45, 10)).tolist(),
        "ap_by_class": [ap if n else None for ap, n in zip(moved.tolist(), objects, strict=True)],
    }
