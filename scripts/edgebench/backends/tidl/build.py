"""The artifact is an ONNX or .tflite file, and the networks that TI's tools made of its parts."""

import os
import re
import shutil
import signal
import subprocess
import tempfile
from collections.abc import Collection
from pathlib import Path
from typing import Any

import onnx

from edgebench.agent.feeds import Feeds
from edgebench.api.backend import BuildRequest, BuildResult
from edgebench.api.precision import INT8
from edgebench.backends.onnxruntime.build import declare_oldest_versions
from edgebench.backends.tidl import compatibility, formats, precompiled
from edgebench.backends.tidl.compiled import Compiled, board_soc, save_graph, tensors_of
from edgebench.backends.tidl.device import calibration
from edgebench.backends.tidl.formats import DEVICE_MASK, read_text
from edgebench.backends.tidl.options import (
    FRAMES,
    META_FILE,
    META_TYPE,
    SCALE_TYPE,
    in_ti_terms,
)
from edgebench.backends.tidl.package import RECORDS, SUBFOLDER, Package
from edgebench.engine.environments import SCRIPTS
from edgebench.errors import Failed, Transient, Unsupported
from edgebench.files import write_json
from edgebench.graph import storage
from edgebench.graph.structure import readers_of
from edgebench.graph.tensors import infer_types
from edgebench.tool_output import describe_exit

HEAD = re.compile(r'^\s*(?:box_|class_)?input\s*:\s*"(.*)"', re.M)

KEEP_OWN_SCALES = {SCALE_TYPE: "3"}

WIDE_LAYERS = "advanced_options:output_feature_16bit_names_list"
# Only these can change the precision. TIDL gives any other layer that of its neighbours.
CHANGING = {
    *("Conv", "ConvTranspose", "Gemm", "MatMul", "BatchNormalization"),
    *("AveragePool", "GlobalAveragePool", "Add", "Mul"),
}
JOINING = ("Relu", "Clip")
IN_16_BITS = (
    "Of the choice, TIDL takes only the layers to keep in float, and gives them 16 bits; it "
    "calibrates in its own way."
)

IMPORTERS = {".onnx": "tidl_model_import_onnx.so", ".tflite": "tidl_model_import_tflite.so"}
ASYMMETRIC = "4"  # and with a scale for each channel
MOST_SUBGRAPHS = 16


def build(request: BuildRequest) -> BuildResult:
    if "artifacts" in request.options:
        return precompiled.adopt(request)
    return _from_tflite(request) if request.graph.suffix == ".tflite" else _from_onnx(request)


def _from_onnx(request: BuildRequest) -> BuildResult:
    if storage.is_large(storage.load_structure(request.graph)):
        raise Unsupported("TIDL takes no model of over 2 GB")
    # TI's runtime is an old one, and its importer needs every tensor's shape.
    model = storage.load(request.graph)
    declare_oldest_versions(model)
    infer_types(model)
    save_graph(model, request)
    _require_heads(request, model)
    options = {"advanced_options:prequantized_model": "1"} if request.interface["quantized"] else {}
    if wide := _wide_layers(model.graph, request.keep_float):
        options[WIDE_LAYERS] = ",".join(wide)
    built = _compile_model(request, request.folder / "model.onnx", options, optimize=False)
    built["notes"] += [IN_16_BITS] if request.choice else []
    return built


def _from_tflite(request: BuildRequest) -> BuildResult:
    model = shutil.copyfile(request.graph, request.folder / "model.tflite")
    options = KEEP_OWN_SCALES if request.interface["quantized"] else {}
    if options and not board_soc(request).is_asymmetric:
        raise Unsupported(
            f"TIDL imports no quantized .tflite file for the {board_soc(request)} (TDA4VM); "
            "give it the float model"
        )
    return _compile_model(request, model, options)


def _require_heads(request: BuildRequest, model: onnx.ModelProto) -> None:
    if request.float_head and (meta := request.options.get("meta_architecture")):
        heads = HEAD.findall(read_text(Path(meta["file"])))
        if missing := sorted(set(heads) - tensors_of(model)):
            raise Failed(f"{meta['file']} names {', '.join(missing)}, which simplified.onnx lacks")


def _wide_layers(graph: onnx.GraphProto, kept: Collection[str]) -> list[str]:
    """The C7x has no floats, so the layers that a choice keeps out of INT8 get 16 bits.

    TI's tools name a layer by its result, which is that of an activation that joins it.
    """
    readers, names = readers_of(graph), []
    for node in graph.node:
        if node.name in kept and node.op_type in CHANGING:
            after = readers[node.output[0]]
            is_joined = len(after) == 1 and after[0].op_type in JOINING
            names.append((after[0] if is_joined else node).output[0])
    for name in (name for name in names if "," in name or " " in name):
        raise Unsupported(f"TI's list of 16-bit layers cannot hold the name {name!r}")
    return names


def _compile_model(
    request: BuildRequest, model: Path, options: dict[str, str], **settings: Any
) -> BuildResult:
    """With TI's tools, in the user's Python. `options` are TI's, and yield to the user's."""
    assert request.inputs and request.calibration_size, "the recipe calibrates on inputs"
    tools = Path(request.options["tools_path"]).resolve()
    _require_fitting_tools(tools, model.suffix, request)
    samples = (request.inputs / "calibration").absolute()
    feeds = Feeds(samples)
    size = min(request.calibration_size, feeds.count)
    # The tools put paths into shell commands and short buffers, so they see none of the user's.
    with tempfile.TemporaryDirectory(prefix="tidl") as temporary:
        scratch = Path(temporary)
        (scratch / "tidl_tools").symlink_to(tools)
        (scratch / SUBFOLDER).mkdir()
        options = {
            **_defaults(request),
            **options,
            **in_ti_terms(request.options),
            **_all_wide_layers(options, in_ti_terms(request.options)),
            **_meta_architecture(request, scratch),
            "tidl_tools_path": str(scratch / "tidl_tools"),
            "artifacts_folder": str(scratch / SUBFOLDER),
            "tensor_bits": str(request.precision.weights.bits),
            # The networks are written at this frame, and not before.
            FRAMES: str(-(-size // feeds.batch)),
        }
        plan = scratch / "request.json"
        files = {"model": str(model.absolute()), "samples": str(samples)}
        write_json(plan, {**files, "size": size, "options": options})
        write_json(request.folder / RECORDS / plan.name, {"size": size, "options": options})
        _run(request, plan, scratch)
        compiled = Compiled.read(Package.find(scratch), options, "what TI's tools wrote")
        return compiled.install(request, **settings)


def _require_fitting_tools(tools: Path, suffix: str, request: BuildRequest) -> None:
    """Before the calibration, which may take hours."""
    if not any(tools.glob(f"*{IMPORTERS[suffix]}")):
        raise Failed(f"`tools_path` has no {IMPORTERS[suffix]}; name TI's tidl_tools folder")
    soc, what = board_soc(request), "the tools in `tools_path`"
    compatibility.require_soc_name(tools.parent.name, soc, what)  # as TI's setup script files them
    config = tools / "device_config.cfg"
    if config.is_file() and (
        found := re.search(r"^DEVICE_NAME *= *(\d+)", read_text(config), re.M)
    ):
        compatibility.require_device_id(int(found[1]) & DEVICE_MASK, soc, what)


def _defaults(request: BuildRequest) -> dict[str, str]:
    """TI's own differ from its advice, or between its releases' documents."""
    calibrates_bytes = request.precision == INT8 and not request.interface["quantized"]
    scales = (
        {SCALE_TYPE: ASYMMETRIC} if calibrates_bytes and board_soc(request).is_asymmetric else {}
    )
    return {"max_num_subgraphs": str(MOST_SUBGRAPHS), **scales}


def _all_wide_layers(*sides: dict[str, str]) -> dict[str, str]:
    """A choice's and the user's together."""
    names = ",".join(filter(None, (options.get(WIDE_LAYERS) for options in sides)))
    return {WIDE_LAYERS: names} if names else {}


def _meta_architecture(request: BuildRequest, scratch: Path) -> dict[str, str]:
    meta = request.options.get("meta_architecture")
    if not (meta and request.float_head):
        return {}
    copy = shutil.copyfile(meta["file"], scratch / f"detector{Path(meta['file']).suffix}")
    return {META_TYPE: str(meta["type"]), META_FILE: str(copy)}


def _run(request: BuildRequest, plan: Path, scratch: Path) -> None:
    python, tools = Path(request.options["python"]).absolute(), str(scratch / "tidl_tools")
    variables = os.environ | {
        "PYTHONPATH": str(SCRIPTS),
        "SOC": board_soc(request).name,
        "TIDL_TOOLS_PATH": tools,
        "LD_LIBRARY_PATH": os.pathsep.join(filter(None, [tools, os.getenv("LD_LIBRARY_PATH")])),
    }
    printed = ""
    with subprocess.Popen(
        [python, "-B", "-m", calibration.__name__, plan],
        cwd=scratch,
        env=variables,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        encoding="utf-8",
        errors="replace",
    ) as process:
        for line in process.stdout or ():  # as it comes, for the log of a job that hangs
            print(line, end="", flush=True)
            printed += line
    (request.folder / RECORDS / "compile.log").write_text(printed, encoding="utf-8")
    status, complaint = process.returncode, formats.last_complaint(printed)
    # Its libraries can crash as they unload, with every file written.
    crashed = status and not (scratch / calibration.FINISHED).exists()
    if crashed or formats.has_model_errors(printed):
        outcome = describe_exit(status) if crashed else "found errors in the model"
        cause = ": ".join(filter(None, [f"TI's compiler {outcome}", complaint]))
        raise (Transient if crashed and status == -signal.SIGKILL else Failed)(cause)
