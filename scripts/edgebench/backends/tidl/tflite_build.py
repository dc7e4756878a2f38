"""The artifact is a .tflite file, and the networks that TI's delegate runs in its place."""

import filecmp
import shutil

from edgebench.api.backend import BuildRequest, BuildResult
from edgebench.backends.tidl import precompiled
from edgebench.backends.tidl.compiled import board_soc
from edgebench.backends.tidl.options import SCALE_TYPE
from edgebench.backends.tidl.toolchain import compile_model
from edgebench.errors import Unsupported

KEEP_OWN_SCALES = {SCALE_TYPE: "3"}


def build(request: BuildRequest) -> BuildResult:
    model = shutil.copyfile(request.graph, request.folder / "model.tflite")
    if "artifacts" not in request.options:
        options = KEEP_OWN_SCALES if request.interface["quantized"] else {}
        if options and not board_soc(request).is_asymmetric:
            raise Unsupported(
                f"TIDL imports no quantized .tflite file for the {board_soc(request)} (TDA4VM); "
                "give it the float model"
            )
        with compile_model(request, model, options) as compiled:
            return compiled.install(request)
    compiled, own = precompiled.find(request, ".tflite")
    if own and not filecmp.cmp(own, model, shallow=False):
        raise precompiled.other_network(request, f"its {own.name} differs from the source")
    built = compiled.install(request)
    built["notes"] += [] if own else [precompiled.UNCOMPARED]
    return built
