"""What an import's row has even if it fails. The Snakefile loads this."""

from pathlib import Path
from typing import Any

from edgebench.api.row import Row, as_row

UNNAMED_DEVICE = "imported"
TOLD_BY_THE_LOG = ("version", "gpu", "flags", "network", "allowed", "timed_by")


def identity(name: str, entry: dict[str, Any]) -> dict[str, Any]:
    return {
        "model": entry.get("model", name),
        "backend": "tensorrt",
        "precision": entry.get("precision"),
        "device": entry.get("device", UNNAMED_DEVICE),
        "batch": entry.get("batch"),
        "precision_kind": entry.get("precision"),
        "parts": {},
        "layers": None,
        "notes": [],
        "imported": {
            "name": name,
            "files": {key: Path(file).name for key, file in entry["files"].items()},
            "declared": {key: entry.get(key) for key in ("model", "device")},
            **dict.fromkeys(TOLD_BY_THE_LOG),
        },
    }


def imported_row(values: dict[str, Any]) -> Row:
    """The column `imported` has the import's name, and `detail` all that is known of it."""
    row = as_row(values | {"imported": values["imported"]["name"]})
    return row | {"detail": row["detail"] | {"imported": values["imported"]}}
