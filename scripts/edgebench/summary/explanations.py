"""Joins a row with the jobs that explain it. Where one has failed, the row stays `ok`."""

from pathlib import Path

from edgebench.evaluate.columns import Row
from edgebench.files import read_json
from edgebench.sensitivity.table import worst_nodes
from edgebench.stage.records import Record

NODES_NAMED = 3
LOSSES = ("quality_drop", "class_lost")


def add_layers(row: Row, profile: Path, record: Path) -> None:
    if reason := Record.read(record).reason:
        row["detail"]["no_layers"] = reason
    else:
        row["detail"]["layers"] = read_json(profile / "layers.json")


def name_worst_nodes(row: Row, errors: Path) -> None:
    for finding in row["detail"]["findings"]:
        if finding["code"] in LOSSES and (worst := worst_nodes(errors, NODES_NAMED)):
            named = ", ".join(f"{node} ({sqnr_db:.0f} dB)" for node, sqnr_db in worst)
            finding["evidence"] += f" Quantized alone, these nodes harm the outputs most: {named}."
