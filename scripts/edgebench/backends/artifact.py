"""The `compile` stage: a backend's deployable files, and the manifest that describes them."""

import hashlib
import importlib
from pathlib import Path
from typing import Any

from edgebench.files import read_json, write_json


def compile_artifact(
    graph: Path,
    interface: Path,
    artifact: Path,
    builder: str,
    target: dict[str, Any],
    manifest: dict[str, Any],
) -> None:
    importlib.import_module(builder).build(graph, artifact, target)
    files = {
        str(file.relative_to(artifact)): {"bytes": file.stat().st_size, "sha256": _sha256(file)}
        for file in sorted(artifact.rglob("*"))
        if file.is_file()
    }
    tensors = {key: read_json(interface)[key] for key in ("inputs", "outputs")}
    write_json(
        artifact / "manifest.json", {**manifest, "target": target, **tensors, "files": files}
    )


def _sha256(file: Path) -> str:
    with file.open("rb") as content:
        return hashlib.file_digest(content, "sha256").hexdigest()
