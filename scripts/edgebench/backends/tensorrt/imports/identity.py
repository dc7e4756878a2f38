"""What an import's row has even if it fails. The Snakefile loads this."""

from pathlib import Path
from typing import Any

from edgebench.api.row import ImportedLog, Outcome, Row, VariantNames, as_row

UNNAMED_DEVICE = "imported"


def unread_row(name: str, entry: dict[str, Any]) -> Row:
    names = VariantNames(
        model=entry.get("model", name),
        backend="tensorrt",
        precision=entry.get("precision"),
        device=entry.get("device", UNNAMED_DEVICE),
    )
    log = ImportedLog(
        name=name,
        files={key: Path(file).name for key, file in entry["files"].items()},
        declared={key: entry.get(key) for key in ("model", "device")},
        version=None,
        gpu=None,
        flags=None,
        network=None,
        allowed=None,
        timed_by=None,
    )
    row = as_row(names, Outcome(batch=entry.get("batch"))) | {"imported": name}
    row["detail"] |= {"precision_kind": names["precision"], "imported": log}
    row["detail"] |= {"parts": {}, "layers": None, "notes": []}
    return row
