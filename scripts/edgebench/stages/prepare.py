"""The `prepare` stage: a model's test and calibration inputs, real or random."""

from pathlib import Path
from typing import Any

import numpy as np

from edgebench.api.source import Preprocess
from edgebench.datasets.arrays import write_arrays
from edgebench.datasets.preprocess import Preprocessing
from edgebench.datasets.shards import write_shards
from edgebench.datasets.split import without_calibration
from edgebench.errors import Failed
from edgebench.files import read_json, sha256_of, sha256_of_json, write_json
from edgebench.graph.tensors import random_tensor
from edgebench.paths import INPUTS
from edgebench.stages.requests import PrepareRequest
from edgebench.tasks.prepared import SHOWN_SAMPLES
from edgebench.tasks.targets import classifier_targets, detector_targets

SPLITS = ("test", "calibration")
RANDOM_BATCHES = 16
OPERATOR_BATCHES = 2  # the fewest that show an output to be constant


def run(request: PrepareRequest) -> None:
    inputs, preprocess = request.inputs, request.preprocess
    model, about = read_json(request.interface), read_json(request.source / "source.json")
    listed = read_json(request.listing) if request.listing else None
    if listed and model["quantized"]:
        listed = without_calibration(listed)
    detector = request.detector
    white = listed.get("float_white") if listed else None
    has_images = listed is not None and listed["kind"] == "images"
    preprocessing = None
    if has_images or detector:
        preprocessing = Preprocessing(model["inputs"], preprocess, about["preprocess"])
    # Before the tensors, which take long: this is where a wrong config shows.
    labelled = None if about["random_weights"] else listed
    if detector and preprocessing:
        detector = detector | {"heads": detector["heads"] or about.get("heads")}
        detector["keypoint_values"] = model.get("keypoint_values", 0)
        entries = listed["test"] if listed else [None] * RANDOM_BATCHES * model["batch"]
        geometry = preprocessing.geometry
        data = detector_targets(
            model, detector, geometry, entries, white, labelled, request.classes, inputs
        )
    else:
        data = classifier_targets(model, request.scores, labelled, request.classes, inputs)

    batches = OPERATOR_BATCHES if request.is_operator else RANDOM_BATCHES
    generator, contents = np.random.default_rng(0), {}
    for split in SPLITS:
        folder = inputs / split
        folder.mkdir()
        if listed is None:
            count, stored = _write_random(model, batches, generator, folder)
        elif preprocessing:
            count, stored = _write_images(listed[split], preprocessing, white, folder)
        else:
            count, stored = write_arrays(listed, split, model["inputs"], model["batch"], folder)
        # Boards keep shards by content, and no job should have to read them all to learn it.
        hashes = {shard.name: sha256_of(shard) for shard in sorted(folder.glob("*.npy"))}
        described = {"count": count, "batch": model["batch"], "inputs": stored, "sha256": hashes}
        write_json(folder / "samples.json", described)
        # The image files', so that other preprocessing is not taken for other data.
        files = [entry["content"] for entry in listed[split]] if listed and has_images else None
        contents[split] = sha256_of_json(files or list(hashes.values()))

    applied = preprocessing if has_images else None
    shown = listed["test"][:SHOWN_SAMPLES] if listed and has_images else []
    notes = [*(listed["notes"] if listed else []), *(applied.notes if applied else [])]
    if not (listed or preprocessing or request.is_operator):
        preprocessing = _if_an_image(model, preprocess, about, notes)
    data |= {
        "preprocess": applied and applied.applied,
        "names": [Path(entry["file"]).name for entry in shown],
        "first_images": [entry["file"] for entry in shown],
        "pixels": _pixels(preprocessing, white),
        "sha256": contents | {"test": _with_labels(contents["test"], listed)},
        "notes": notes + data["notes"],
    }
    write_json(inputs / "data.json", data)


def _if_an_image(
    model: dict[str, Any], preprocess: Preprocess, about: dict[str, Any], notes: list[str]
) -> Preprocessing | None:
    """A model without a data set is timed on random inputs, but is deployed for images."""
    try:
        return Preprocessing(model["inputs"], preprocess, about["preprocess"])
    except Failed as error:
        if preprocess:
            notes.append(f"`preprocess` cannot be applied, so a deployment takes arrays: {error}.")
        return None


def _pixels(preprocessing: Preprocessing | None, white: int | None) -> dict[str, Any] | None:
    if preprocessing is None:
        return None
    return {
        "input": preprocessing.input_name,
        "geometry": preprocessing.geometry._asdict(),
        "normalize": preprocessing.normalize,
        "float_white": white,
    }


def _with_labels(sha256: str, listed: dict[str, Any] | None) -> str:
    labels = (listed and listed.get("labels")) or {}
    meaning = [labels.get(key) for key in ("texts", "ids", "of_samples", "objects")]
    return sha256_of_json([sha256, meaning])


def _write_images(
    entries: list[dict[str, Any]], preprocessing: Preprocessing, white: int | None, folder: Path
) -> tuple[int, dict[str, Any]]:
    others = Path().glob(f"{INPUTS.format(model='*')}/{folder.name}")
    shards = write_shards(entries, preprocessing.geometry, white, folder, others)
    stored = {"shards": shards, "normalize": preprocessing.normalize}
    return len(entries), {preprocessing.input_name: stored}


def _write_random(
    model: dict[str, Any], batches: int, generator: np.random.Generator, folder: Path
) -> tuple[int, dict[str, Any]]:
    stored: dict[str, Any] = {}
    for number, (name, tensor) in enumerate(model["inputs"].items()):
        stored[name] = {"shards": [f"{number}-{batch}.npy" for batch in range(batches)]}
        for shard in stored[name]["shards"]:
            np.save(folder / shard, [random_tensor(generator, tensor["dtype"], tensor["shape"])])
    return batches * model["batch"], stored
