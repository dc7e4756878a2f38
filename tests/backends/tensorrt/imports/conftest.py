import csv
import tempfile
from pathlib import Path

import pytest

from edgebench.files import read_json
from edgebench.stages.requests import ImportRequest
from edgebench.study.config.resolve import IMPORTED_FILES


@pytest.fixture
def imported(tmp_path):
    """Runs the stage on an entry. The row gets `table`, the rows of its layers.csv."""

    def run(name="log", graph=None, **entry):
        folder = Path(tempfile.mkdtemp(dir=tmp_path))
        files = {key: str(entry.pop(key)) for key in IMPORTED_FILES if key in entry}
        model = graph and {
            "simplified": graph / "simplified.onnx",
            "interface": graph / "interface.json",
        }
        table, metrics = folder / "layers.csv", folder / "metrics.json"
        ImportRequest(
            table=table, metrics=metrics, name=name, entry=entry | {"files": files}, **model or {}
        ).run()
        with table.open(newline="", encoding="utf-8") as file:
            return read_json(metrics) | {"table": list(csv.DictReader(file))}

    return run
