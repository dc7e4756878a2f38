"""summary.csv and sweep.csv."""

import json
from collections.abc import Mapping, Sequence
from pathlib import Path

import pandas as pd

from edgebench.api.row import COLUMNS
from edgebench.files import as_text


def write_csv(
    rows: Sequence[Mapping[str, object]], file: Path, columns: list[str] = COLUMNS
) -> None:
    # As text, whole numbers stay whole in a column with gaps, and no gap becomes NaN.
    table = pd.DataFrame([[_cell(row.get(c)) for c in columns] for row in rows], columns=columns)
    table.to_csv(file, index=False, lineterminator="\r\n", encoding="utf-8")


def _cell(value: object) -> str:
    if isinstance(value, dict):
        return json.dumps(value, ensure_ascii=False)
    if isinstance(value, str):
        return as_text(value)
    return "" if value is None else str(value)
