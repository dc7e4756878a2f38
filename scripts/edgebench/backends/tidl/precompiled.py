"""The folder that `artifacts` names for a model."""

from pathlib import Path
from typing import Any

import yaml

from edgebench.api.backend import BuildRequest
from edgebench.backends.tidl import compatibility
from edgebench.backends.tidl.compiled import Compiled, board_soc, read_text
from edgebench.backends.tidl.options import in_ti_terms
from edgebench.backends.tidl.package import MANIFEST, METADATA, PARAMETERS, Package
from edgebench.errors import Failed, Unsupported
from edgebench.files import read_json

UNCOMPARED = "`artifacts` holds no model, so the source is taken for what it was compiled from."


def find(request: BuildRequest, suffix: str) -> tuple[Compiled, Path | None]:
    """With the model that it was compiled from, if it holds one."""
    given = request.options["artifacts"]
    folder = given if isinstance(given, str) else given.get(request.model)
    if folder is None:
        raise Unsupported(
            f"`artifacts` has folders for {', '.join(given)}, and not {request.model}"
        )
    package = Package.find(Path(folder))
    session = _description(package.root)
    compiled = Compiled.read(package, session.get("runtime_options"), f"the folder {folder}")
    compatibility.require_soc_name(
        str(session.get("target_device")), board_soc(request), "the artifacts"
    )
    theirs = ".onnx" if (package.compiled / METADATA).exists() else ".tflite"
    if theirs != suffix:
        raise Unsupported(
            f"the artifacts in {folder} are for a {theirs} file, and the model is a {suffix} one"
        )
    models = [each for each in package.models() if each.suffix == suffix]
    named = [each for each in models if each.name == Path(str(session.get("model_path"))).name]
    if len(named or models) > 1:
        names = ", ".join(each.name for each in models)
        raise Failed(f"{folder} holds {names}; keep only the one that was compiled")
    return compiled, next(iter(named or models), None)


def other_network(request: BuildRequest, traces: str) -> Unsupported:
    return Unsupported(
        f"`artifacts` was compiled from another network than {request.model}: {traces}"
    )


def _description(root: Path) -> dict[str, Any]:
    """The `session` of the model zoo's param.yaml, or as much from a manifest of ours."""
    try:
        if (root / PARAMETERS).is_file():
            # Every value as text: TI's files may hold Python's own tags.
            session = yaml.load(read_text(root / PARAMETERS), yaml.BaseLoader).get("session", {})
            options = session.get("runtime_options")
            return {**session, "runtime_options": _without_nulls(options) if options else None}
        if (root / MANIFEST).is_file():
            manifest = read_json(root / MANIFEST)
            options, soc = manifest["options"], compatibility.of_board(manifest["target"])
            known = None if "artifacts" in options else in_ti_terms(options)
            return {"target_device": soc, "runtime_options": known}
    except (yaml.YAMLError, AttributeError, KeyError, TypeError, ValueError) as error:
        raise Failed(f"the {PARAMETERS} or {MANIFEST} in {root} has an unknown format") from error
    return {}


def _without_nulls(options: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in options.items() if value != "null"}
