"""The `prepare` stage: a model's test and calibration inputs, real or random."""

from pathlib import Path
from typing import Any

import numpy as np

from edgebench.data.preprocess import Preprocessing
from edgebench.data.shards import write_shards
from edgebench.files import read_json, write_json
from edgebench.graph.tensors import random_tensor
from edgebench.paths import INPUTS

SPLITS = ("test", "calibration")
RANDOM_BATCHES = 16


def prepare(
    interface: Path,
    source: Path,
    inputs: Path,
    preprocess: dict[str, Any],
    listing: Path | None = None,
) -> None:
    described = read_json(interface)
    for split in SPLITS:
        (inputs / split).mkdir()
    if listing is None:
        _write_random(described, inputs)
        write_json(inputs / "data.json", {"preprocess": None, "labels": None, "notes": []})
        return
    of_source = read_json(source / "source.json")["preprocess"]
    preprocessing = Preprocessing(described["inputs"], preprocess, of_source)
    listed = read_json(listing)
    batch = described["inputs"][preprocessing.input_name]["shape"][0]
    for split in SPLITS:
        others = Path().glob(f"{INPUTS.format(model='*')}/{split}")
        shards = write_shards(listed[split], preprocessing.geometry, inputs / split, others)
        stored = {
            preprocessing.input_name: {"shards": shards, "normalize": preprocessing.normalize}
        }
        _describe(inputs / split, len(listed[split]), batch, stored)
    about = {key: listed[key] for key in ("labels", "notes")}
    write_json(inputs / "data.json", {"preprocess": preprocessing.applied, **about})


def _write_random(described: dict[str, Any], inputs: Path) -> None:
    generator = np.random.default_rng(0)
    for split in SPLITS:
        stored: dict[str, Any] = {}
        for number, (name, tensor) in enumerate(described["inputs"].items()):
            stored[name] = {"shards": [f"{number}-{batch}.npy" for batch in range(RANDOM_BATCHES)]}
            for shard in stored[name]["shards"]:
                np.save(inputs / split / shard, [random_tensor(generator, **tensor)])
        _describe(inputs / split, RANDOM_BATCHES * described["batch"], described["batch"], stored)


def _describe(folder: Path, count: int, batch: int, stored: dict[str, Any]) -> None:
    write_json(folder / "samples.json", {"count": count, "batch": batch, "inputs": stored})
