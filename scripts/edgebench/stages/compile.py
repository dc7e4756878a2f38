"""The `compile` stage: a backend's deployable files, and the manifest that describes them."""

from pathlib import Path

from edgebench.agent import installed
from edgebench.api.backend import BuildRequest, BuildResult, Compiler, RemoteBuilder
from edgebench.api.plugins import Ref
from edgebench.api.precision import PRECISIONS
from edgebench.errors import Failed
from edgebench.files import read_json, sha256_of, write_json
from edgebench.stages.requests import CompileRequest


def run(request: CompileRequest, device: RemoteBuilder | None = None) -> None:
    described, manifest, artifact = read_json(request.interface), request.manifest, request.artifact
    choice, keep_float = None, []
    PRECISIONS[request.precision].require_possible(described["quantized"])
    if described["quantized"]:
        manifest = manifest | {"recipe": "the source's own quantization", "calibration_size": None}
    if request.chosen:
        fitted = read_json(request.chosen)
        choice, keep_float = fitted["choice"], fitted["in_float"]
        recipe = manifest["recipe"].replace("min-max ranges", "ranges and float nodes as chosen")
        manifest = manifest | {"recipe": recipe, "choice": choice}
    asked = BuildRequest(
        request.graph,
        artifact,
        request.target,
        PRECISIONS[request.precision],
        manifest["options"],
        interface=described,
        model=request.model,
        float_head=request.float_head,
        exported=request.exported,
        ranges=request.ranges,
        inputs=request.inputs,
        calibration_size=request.calibration_size,
        device=device,
        choice=choice,
        keep_float=keep_float,
    )
    built = Ref[Compiler](request.compiler).load().build(asked) or BuildResult()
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
        {**manifest, "notes": [], **built, "target": request.target, **tensors, "files": files},
    )


def _is_model(name: str) -> bool:
    """OpenVINO's file of weights is empty for a graph that has none."""
    return Path(name).stem == "model" and Path(name).suffix != ".bin"
