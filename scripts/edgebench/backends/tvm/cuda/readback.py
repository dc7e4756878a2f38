"""Which precision the module computes in, and which library does it, as counted from its code."""

from collections import Counter
from pathlib import Path

from edgebench.api.run import Placement
from edgebench.backends.tvm import readback
from edgebench.backends.tvm.cuda.settings import LIBRARY_NAMES, Settings
from edgebench.backends.tvm.record import read_calls
from edgebench.files import read_json

DESCRIPTION = "model.json"
OWN_KERNEL = "it runs as a CUDA kernel of TVM's"


def macs_by_precision(traces: Path, artifact: Path) -> dict[str, int]:
    """FP16 only allows TensorRT that type, and TVM does not ask what it chose."""
    functions = read_json(traces / DESCRIPTION)["functions"]
    if any(each.get("library") == "tensorrt" and each["precision"] != "fp32" for each in functions):
        return {}
    return readback.macs_by_precision(traces, artifact)


def placement(traces: Path, artifact: Path) -> Placement:
    """Without `libs` the build has refused any function that does not run on the GPU."""
    description = read_json(traces / DESCRIPTION)
    settings, functions = Settings.of({"libs": description["libs"]}), description["functions"]
    left = [each for each in functions if settings.libs and "library" not in each]
    total, kept = (sum(each["calls"] * each["macs"] for each in some) for some in (functions, left))
    calls = {each["function"]: each["library"] for each in functions if "library" in each}
    return Placement(
        accelerator=settings.library_names or "GPU",
        offload_share=1 - kept / total if total else None,
        fallback=dict.fromkeys(_own_products(artifact) if left else (), OWN_KERNEL),
        told={
            "Compiled for": description["target"]["arch"],
            **{
                f"{LIBRARY_NAMES[name]} subgraphs": n for name, n in Counter(calls.values()).items()
            },
        },
    )


def _own_products(artifact: Path) -> list[str]:
    """The ONNX nodes that no library multiplies for."""
    own = [call for call in read_calls(artifact) if call["multiplies"] and not call["library"]]
    return [name for call in own for name in call["products"] or [call["function"]]]
