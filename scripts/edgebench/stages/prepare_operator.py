"""The `prepare` stage of a generated operator, whose speed needs next to no samples."""

from pathlib import Path
from typing import Any

import numpy as np

from edgebench.datasets.settings import ClassSettings
from edgebench.files import read_json, sha256_of, sha256_of_json, write_json
from edgebench.graph.tensors import random_tensor
from edgebench.stages.prepare import SPLITS
from edgebench.tasks.targets import classifier_targets

BATCHES = 2  # the fewest that show an output to be constant
NO_IMAGES: dict[str, Any] = {"preprocess": None, "pixels": None, "names": [], "first_images": []}


def prepare(interface: Path, source: Path, inputs: Path, classes: ClassSettings) -> None:
    model, generator = read_json(interface), np.random.default_rng(0)
    ((name, tensor),) = model["inputs"].items()
    contents = {}
    for split in SPLITS:
        folder = inputs / split
        folder.mkdir()
        shards = [f"0-{number}.npy" for number in range(BATCHES)]
        for shard in shards:
            np.save(folder / shard, [random_tensor(generator, tensor["dtype"], tensor["shape"])])
        hashes = {shard: sha256_of(folder / shard) for shard in shards}
        contents[split] = sha256_of_json(hashes)
        described = {
            "count": BATCHES * model["batch"],
            "batch": model["batch"],
            "inputs": {name: {"shards": shards}},
            "sha256": hashes,
        }
        write_json(folder / "samples.json", described)
    targets = classifier_targets(model, None, None, classes, inputs)
    write_json(inputs / "data.json", targets | NO_IMAGES | {"sha256": contents})
