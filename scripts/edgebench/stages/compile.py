"""The `compile` stage: a backend's deployable files, and the manifest that describes them."""

import importlib
from pathlib import Path
from typing import Any

from edgebench.agent import installed
from edgebench.api.backend import Built, Order
from edgebench.errors import Failed
from edgebench.files import read_json, sha256_of, write_json
from edgebench.stages.quantize import require_possible


def compile_artifact(
    graph: Path,
    interface: Path,
    artifact: Path,
    precision: str,
    builder: str,
    target: dict[str, Any],
    manifest: dict[str, Any],
    chosen: Path | None = None,
    **more: Any,  # of `Order`
) -> None:
    described = read_json(interface)
    require_possible(precision, described)
    if described["quantized"]:
        manifest = manifest | {"recipe": "the source's own quantization", "calibration_size": None}
    if chosen:
        fitted = read_json(chosen)
        choice = fitted["choice"]
        recipe = manifest["recipe"].replace("min-max ranges", "ranges and float nodes as chosen")
        manifest = manifest | {"recipe": recipe, "choice": choice}
        more |= {"choice": choice, "keep_float": fitted["in_float"]}
    order = Order(
        graph, artifact, target, precision, manifest["options"], interface=described, **more
    )
    built: Built = importlib.import_module(builder).build(order) or Built()
    if "built_with" not in built:
        module = manifest["runtimes"][0]["module"]
        built["built_with"] = {module: installed.version(module)}
    names = (str(file.relative_to(artifact)) for file in artifact.rglob("*") if file.is_file())
    files = {
        name: {"bytes": (artifact / name).stat().st_size, "sha256": sha256_of(artifact / name)}
        for name in sorted(set(names) - set(built.get("records", [])))
    }
    if empty := [name for name, file in files.items() if not file["bytes"] and _is_model(name)]:
        raise Failed(f"the toolchain reported success, but left {empty[0]} empty")
    tensors = {key: described[key] for key in ("inputs", "outputs")}
    write_json(
        artifact / "manifest.json",
        {**manifest, "notes": [], **built, "target": target, **tensors, "files": files},
    )


def _is_model(name: str) -> bool:
    """OpenVINO's file of weights is empty for a graph that has none."""
    return Path(name).stem == "model" and Path(name).suffix != ".bin"
