"""The engine is built by trtexec, on the device."""

from pathlib import Path

from edgebench.api.backend import BuildRequest, BuildResult
from edgebench.backends.tensorrt.command import arguments
from edgebench.backends.tensorrt.device import files
from edgebench.backends.tensorrt.failures import (
    failure,
    may_pass_with_the_gpu,
    require_same_version,
)
from edgebench.backends.tensorrt.logs.console import read_console
from edgebench.backends.tensorrt.logs.lines import read_text
from edgebench.backends.tensorrt.nodes import write_nodes
from edgebench.backends.tensorrt.prepare import prepare
from edgebench.backends.tensorrt.readback import dla_placement
from edgebench.backends.tensorrt.target import AMPERE, Target
from edgebench.errors import Failed, Unsupported

BUILD = "edgebench.backends.tensorrt.device.engine:build"
RECORDS_BYTES = 50_000_000  # a verbose log is most of it
LAYERS_NAMED = 5


def build(request: BuildRequest) -> BuildResult:
    target = Target(request.facts, request.options)
    if not target.version:
        raise Failed("the device's tensorrt does not import or tell its version; install it anew")
    nodes, notes = prepare(request, target)
    trtexec = _Trtexec(request, target)
    wants_fallback = request.options.get("gpu_fallback", True)
    try:
        trtexec.run(wants_fallback)
    except Failed as error:
        log = request.folder / files.LOG
        if wants_fallback or type(error) is not Failed or not may_pass_with_the_gpu(log):
            raise
        # TensorRT stops at the first misfit, and also counts converting the inputs as one.
        trtexec.run(gpu_fallback=True)
        notes.append("Every layer runs on the DLA, but the GPU converts the inputs and outputs.")
    write_nodes(request.folder, nodes)
    if target.on_dla:
        _require_dla(request.folder, wants_fallback)
    allows_tf32 = not trtexec.forbids_tf32 and "--noTF32" not in request.options.get(
        "extra_args", []
    )
    return BuildResult(
        built_with={"tensorrt": target.release},
        records=sorted(file.name for file in request.folder.iterdir() if file.name != files.ENGINE),
        tf32=allows_tf32 and request.facts["gpu"]["sm"] >= AMPERE,
        notes=notes,
    )


class _Trtexec:
    def __init__(self, request: BuildRequest, target: Target) -> None:
        assert request.device, "the backend builds on the device"
        self._request, self._target, self._device = request, target, request.device
        self._sources = set(request.folder.iterdir())
        self._sent = request.device.send(request.folder)

    def run(self, gpu_fallback: bool) -> None:
        request, folder = self._request, self._request.folder
        for earlier in set(folder.iterdir()) - self._sources:
            earlier.unlink()
        outcome = self._device.work(
            BUILD,
            folder,
            room=2 * sum(file.stat().st_size for file in self._sources) + RECORDS_BYTES,
            sent=self._sent,
            arguments=arguments(self._target, request.precision, gpu_fallback),
            plugins=request.options.get("plugins", []),
            program=request.options.get("trtexec"),
        )
        self.forbids_tf32: bool = outcome["tf32_forbidden"]
        if outcome["fault"]:
            raise failure(folder / files.LOG, outcome["fault"], self._target)
        console = read_console(folder / files.LOG)
        require_same_version(console, self._target)
        if not (console.passed and (folder / files.ENGINE).is_file()):
            raise failure(folder / files.LOG, "wrote no engine", self._target)
        if "Calibrated batch" in read_text(folder / files.LOG):
            raise Failed("trtexec passed over the calibration cache, and calibrated on noise")


def _require_dla(artifact: Path, allows_fallback: bool) -> None:
    placed = dla_placement(artifact)
    left = [f"{name} ({why})" if why else name for name, why in placed["fallback"].items()]
    named = ", ".join(left[:LAYERS_NAMED])
    if len(left) > LAYERS_NAMED:
        named += f" and {len(left) - LAYERS_NAMED} more"
    if not placed["told"]["Subgraphs"] or placed["offload_share"] == 0:
        raise Unsupported(f"TensorRT put none of the work on the DLA; the GPU has {named or 'all'}")
    if left and not allows_fallback:
        raise Unsupported(f"`gpu_fallback` is off, and these do not fit the DLA: {named}")
