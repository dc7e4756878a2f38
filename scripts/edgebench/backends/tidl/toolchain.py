"""Compiles and calibrates with TI's tools, in the user's Python."""

import os
import re
import shutil
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from edgebench.agent.feeds import Feeds
from edgebench.api.backend import BuildRequest
from edgebench.api.precision import INT8
from edgebench.backends.tidl import compatibility, console
from edgebench.backends.tidl.compiled import RECORDS, Compiled, board_soc, read_text
from edgebench.backends.tidl.device import calibration
from edgebench.backends.tidl.mixing import WIDE_LAYERS
from edgebench.backends.tidl.options import (
    FRAMES,
    META_FILE,
    META_TYPE,
    SCALE_TYPE,
    in_ti_terms,
)
from edgebench.backends.tidl.package import SUBFOLDER, Package
from edgebench.engine.environments import SCRIPTS
from edgebench.errors import Failed, Transient
from edgebench.files import write_json
from edgebench.tool_output import describe_exit

IMPORTERS = {".onnx": "tidl_model_import_onnx.so", ".tflite": "tidl_model_import_tflite.so"}
KILLED = -9
ASYMMETRIC = "4"  # and with a scale for each channel
MOST_SUBGRAPHS = 16


@contextmanager
def compile_model(
    request: BuildRequest, model: Path, options: dict[str, str]
) -> Iterator[Compiled]:
    """`options` are TI's, and yield to the user's."""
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
            **_wide_layers(options, in_ti_terms(request.options)),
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
        yield Compiled.read(Package.find(scratch), options, "what TI's tools wrote")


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
        compatibility.require_device_id(int(found[1]) & 0xFF, soc, what)


def _defaults(request: BuildRequest) -> dict[str, str]:
    """TI's own differ from its advice, or between its releases' documents."""
    calibrates_bytes = request.precision == INT8 and not request.interface["quantized"]
    scales = (
        {SCALE_TYPE: ASYMMETRIC} if calibrates_bytes and board_soc(request).is_asymmetric else {}
    )
    return {"max_num_subgraphs": str(MOST_SUBGRAPHS), **scales}


def _wide_layers(*sides: dict[str, str]) -> dict[str, str]:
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
    status, complaint = process.returncode, console.last_complaint(printed)
    # Its libraries can crash as they unload, with every file written.
    crashed = status and not (scratch / calibration.FINISHED).exists()
    if crashed or any(check.errors for check in console.parse_model_checks(printed)):
        outcome = describe_exit(status) if crashed else "found errors in the model"
        cause = ": ".join(filter(None, [f"TI's compiler {outcome}", complaint]))
        raise (Transient if crashed and status == KILLED else Failed)(cause)
