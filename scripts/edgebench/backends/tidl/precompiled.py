"""The folder that `artifacts` names becomes the artifact, if it was compiled from this model."""

import filecmp
import shutil
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import yaml
from google.protobuf.message import DecodeError

from edgebench.api.backend import BuildRequest, BuildResult
from edgebench.backends.tidl import compatibility, formats
from edgebench.backends.tidl.compiled import Compiled, board_soc, save_graph, tensors_of
from edgebench.backends.tidl.formats import read_text
from edgebench.backends.tidl.options import in_ti_terms
from edgebench.backends.tidl.package import MANIFEST, METADATA, PARAMETERS, Package
from edgebench.errors import Failed, Unsupported
from edgebench.files import read_json
from edgebench.graph import storage
from edgebench.graph.session import open_plain
from edgebench.graph.tensors import describe, random_tensor

UNCOMPARED = "`artifacts` holds no model, so the source is taken for what it was compiled from."

SAME_WITHIN = 1e-3  # of an output's largest value; simplifying reorders sums


def adopt(request: BuildRequest) -> BuildResult:
    compiled, own = _find(request, request.graph.suffix)
    if request.graph.suffix == ".tflite":
        model = shutil.copyfile(request.graph, request.folder / "model.tflite")
        if own and not filecmp.cmp(own, model, shallow=False):
            raise _other_network(request, f"its {own.name} differs from the source")
        built = compiled.install(request)
    else:
        built = compiled.install(request, optimize=_adopt_graph(request, compiled, own))
    built["notes"] += [] if own else [UNCOMPARED]
    return built


def _find(request: BuildRequest, suffix: str) -> tuple[Compiled, Path | None]:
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


def _adopt_graph(request: BuildRequest, compiled: Compiled, own: Path | None) -> bool:
    """Offloaded nodes are known by their position, so only the graph that was compiled will do.

    Saves that graph, and returns whether ONNX Runtime is to optimize it first.
    """
    original = own or request.exported
    assert original, "the rule names the exported graph"
    try:
        model = storage.load(original)
    except DecodeError:
        raise Failed(f"{original} is not a whole ONNX file") from None
    metadata = formats.parse_metadata(read_text(compiled.package.compiled / METADATA))
    nodes = sum(node.op_type != "Constant" for node in model.graph.node)
    # Fewer nodes mean that ONNX Runtime's optimizer ran first, as it does in TI's examples.
    optimize = metadata.nodes < nodes
    # It also gives each reader of a DequantizeLinear a copy of its own.
    if (metadata.nodes > nodes and not request.interface["quantized"]) or (optimize and not own):
        hint = "" if own else "; if it is the same, copy the ONNX file into that folder"
        raise _other_network(request, f"it had {metadata.nodes} nodes, not {nodes}{hint}")
    if missing := sorted(metadata.tensors() - tensors_of(model)):
        raise _other_network(request, f"it had the tensor {missing[0]!r}")
    _require_same_inputs(request, model)
    if own:
        _require_same_outputs(request, model)
    save_graph(model, request)
    return optimize


def _require_same_inputs(request: BuildRequest, model: onnx.ModelProto) -> None:
    weights = {each.name for each in model.graph.initializer}
    theirs = {each.name: describe(each) for each in model.graph.input if each.name not in weights}
    ours = request.interface["inputs"]
    if theirs.keys() != ours.keys():
        raise _other_network(request, f"its inputs are {', '.join(theirs)}")
    for name, (dtype, shape) in theirs.items():
        fixed = [length or 1 for length in shape]  # TIDL has no dynamic axes
        if (dtype, fixed) != (ours[name]["dtype"], ours[name]["shape"]):
            wanted = f"{ours[name]['dtype']} {ours[name]['shape']}"
            raise _other_network(request, f"its {name} is {dtype} {fixed}, not {wanted}")


def _require_same_outputs(request: BuildRequest, model: onnx.ModelProto) -> None:
    generator = np.random.default_rng(0)
    inputs = {
        name: random_tensor(generator, each["dtype"], each["shape"])
        for name, each in request.interface["inputs"].items()
    }
    theirs = open_plain(model)(inputs)
    for name, ours in open_plain(request.graph)(inputs).items():
        if name not in theirs or theirs[name].shape != ours.shape:
            raise _other_network(request, f"it has no output {name} of that shape")
        tolerance = SAME_WITHIN * np.abs(np.nan_to_num(ours)).max(initial=0)
        if not np.allclose(theirs[name], ours, rtol=0, atol=tolerance, equal_nan=True):
            raise _other_network(request, f"on the CPU their {name} differ")


def _other_network(request: BuildRequest, evidence: str) -> Unsupported:
    return Unsupported(
        f"`artifacts` was compiled from another network than {request.model}: {evidence}"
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
