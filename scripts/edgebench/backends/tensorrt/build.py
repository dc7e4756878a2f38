"""The engine is built by trtexec, on the device."""

from pathlib import Path

from edgebench.api.backend import Built, Order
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


def build(order: Order) -> Built:
    target = Target(order.facts, order.options)
    if not target.version:
        raise Failed("the device's tensorrt does not import or tell its version; install it anew")
    nodes, notes = prepare(order, target)
    trtexec = _Trtexec(order, target)
    wants_fallback = order.options.get("gpu_fallback", True)
    try:
        trtexec.run(wants_fallback)
    except Failed as error:
        log = order.folder / files.LOG
        if wants_fallback or type(error) is not Failed or not may_pass_with_the_gpu(log):
            raise
        # TensorRT stops at the first misfit, and also counts converting the inputs as one.
        trtexec.run(gpu_fallback=True)
        notes.append("Every layer runs on the DLA, but the GPU converts the inputs and outputs.")
    write_nodes(order.folder, nodes)
    if target.on_dla:
        _require_dla(order.folder, wants_fallback)
    allows_tf32 = not trtexec.forbids_tf32 and "--noTF32" not in order.options.get("extra_args", [])
    return Built(
        built_with={"tensorrt": target.release},
        records=sorted(file.name for file in order.folder.iterdir() if file.name != files.ENGINE),
        tf32=allows_tf32 and order.facts["gpu"]["sm"] >= AMPERE,
        notes=notes,
    )


class _Trtexec:
    def __init__(self, order: Order, target: Target) -> None:
        assert order.device, "the backend builds on the device"
        self._order, self._target, self._device = order, target, order.device
        self._sources = set(order.folder.iterdir())
        self._sent = order.device.send(order.folder)

    def run(self, gpu_fallback: bool) -> None:
        order, folder = self._order, self._order.folder
        for earlier in set(folder.iterdir()) - self._sources:
            earlier.unlink()
        outcome = self._device.work(
            BUILD,
            folder,
            room=2 * sum(file.stat().st_size for file in self._sources) + RECORDS_BYTES,
            sent=self._sent,
            arguments=arguments(self._target, order.precision, gpu_fallback),
            plugins=order.options.get("plugins", []),
            program=order.options.get("trtexec"),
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
