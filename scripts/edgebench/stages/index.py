"""The `index` stage: which samples test, which calibrate, and what their labels say."""

from pathlib import Path

from edgebench.api.plugins import Ref
from edgebench.api.task import Dataset, Index
from edgebench.datasets import examples
from edgebench.files import write_json
from edgebench.stages.requests import IndexRequest


def run(request: IndexRequest) -> None:
    files = {key: Path(path) for key, path in request.locations.items()}
    if request.example:
        files = examples.locations(request.example)
    index = Ref[Index](request.function).load()
    write_json(request.listing, index(Dataset(files, request.limit, request.settings)))
