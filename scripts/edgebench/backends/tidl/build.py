"""The artifact is an ONNX graph, and the networks that TI's tools made of its subgraphs."""

import re
from pathlib import Path

import numpy as np
import onnx
from google.protobuf.message import DecodeError

from edgebench.api.backend import BuildRequest, BuildResult
from edgebench.backends.onnxruntime.build import declare_oldest_versions
from edgebench.backends.tidl import formats, precompiled
from edgebench.backends.tidl.compiled import read_text
from edgebench.backends.tidl.mixing import IN_16_BITS, WIDE_LAYERS, wide_layers
from edgebench.backends.tidl.package import METADATA
from edgebench.backends.tidl.toolchain import compile_model
from edgebench.errors import Failed, Unsupported
from edgebench.graph import storage
from edgebench.graph.session import open_plain
from edgebench.graph.tensors import describe, infer_types, random_tensor

MODEL = "model.onnx"
HEAD = re.compile(r'^\s*(?:box_|class_)?input\s*:\s*"(.*)"', re.M)
SAME_WITHIN = 1e-3  # of an output's largest value; simplifying reorders sums


def build(request: BuildRequest) -> BuildResult:
    if "artifacts" in request.options:
        return _adopt(request)
    model = _prepare(request)
    _require_heads(request, model)
    options = {"advanced_options:prequantized_model": "1"} if request.interface["quantized"] else {}
    if wide := wide_layers(model.graph, request.keep_float):
        options[WIDE_LAYERS] = ",".join(wide)
    with compile_model(request, request.folder / MODEL, options) as compiled:
        built = compiled.install(request, optimize=False)
    built["notes"] += [IN_16_BITS] if request.choice else []
    return built


def _prepare(request: BuildRequest) -> onnx.ModelProto:
    """TI's runtime is an old one, and its importer needs every tensor's shape."""
    if storage.is_large(storage.load_structure(request.graph)):
        raise Unsupported("TIDL takes no model of over 2 GB")
    model = storage.load(request.graph)
    declare_oldest_versions(model)
    infer_types(model)
    _save(model, request)
    return model


def _save(model: onnx.ModelProto, request: BuildRequest) -> None:
    """The read-back knows nodes by name. TI's tools, too, call a nameless one by its output."""
    taken = {node.name for node in model.graph.node}
    for node in model.graph.node:
        if not node.name and node.output[0] not in taken:
            node.name = node.output[0]
    storage.save(model, request.folder / MODEL)


def _require_heads(request: BuildRequest, model: onnx.ModelProto) -> None:
    if request.float_head and (meta := request.options.get("meta_architecture")):
        heads = HEAD.findall(read_text(Path(meta["file"])))
        if missing := sorted(set(heads) - _tensors(model)):
            raise Failed(f"{meta['file']} names {', '.join(missing)}, which simplified.onnx lacks")


def _adopt(request: BuildRequest) -> BuildResult:
    """Offloaded nodes are known by their position, so only the graph that was compiled will do."""
    compiled, own = precompiled.find(request, ".onnx")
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
        raise precompiled.other_network(
            request, f"it had {metadata.nodes} nodes, not {nodes}{hint}"
        )
    if missing := sorted(metadata.tensors() - _tensors(model)):
        raise precompiled.other_network(request, f"it had the tensor {missing[0]!r}")
    _require_same_inputs(request, model)
    if own:
        _require_same_outputs(request, model)
    _save(model, request)
    built = compiled.install(request, optimize=optimize)
    built["notes"] += [] if own else [precompiled.UNCOMPARED]
    return built


def _require_same_inputs(request: BuildRequest, model: onnx.ModelProto) -> None:
    weights = {each.name for each in model.graph.initializer}
    theirs = {each.name: describe(each) for each in model.graph.input if each.name not in weights}
    ours = request.interface["inputs"]
    if theirs.keys() != ours.keys():
        raise precompiled.other_network(request, f"its inputs are {', '.join(theirs)}")
    for name, (dtype, shape) in theirs.items():
        fixed = [length or 1 for length in shape]  # TIDL has no dynamic axes
        if (dtype, fixed) != (ours[name]["dtype"], ours[name]["shape"]):
            wanted = f"{ours[name]['dtype']} {ours[name]['shape']}"
            raise precompiled.other_network(request, f"its {name} is {dtype} {fixed}, not {wanted}")


def _require_same_outputs(request: BuildRequest, model: onnx.ModelProto) -> None:
    generator = np.random.default_rng(0)
    inputs = {
        name: random_tensor(generator, each["dtype"], each["shape"])
        for name, each in request.interface["inputs"].items()
    }
    theirs = open_plain(model)(inputs)
    for name, ours in open_plain(request.graph)(inputs).items():
        if name not in theirs or theirs[name].shape != ours.shape:
            raise precompiled.other_network(request, f"it has no output {name} of that shape")
        tolerance = SAME_WITHIN * np.abs(np.nan_to_num(ours)).max(initial=0)
        if not np.allclose(theirs[name], ours, rtol=0, atol=tolerance, equal_nan=True):
            raise precompiled.other_network(request, f"on the CPU their {name} differ")


def _tensors(model: onnx.ModelProto) -> set[str]:
    return {name for node in model.graph.node for name in (*node.input, *node.output)}
