"""TI's tools compile on an x86 host, and the board's own runtime runs the result on the C7x."""

import platform
from dataclasses import replace
from functools import partial
from pathlib import Path

from edgebench.api.backend import Backend, Facts, Options, Recipe, Runtime
from edgebench.backends.tidl import compatibility
from edgebench.backends.tidl.options import BITS, refuse_conflicts, users_files

PACKAGE = "edgebench.backends.tidl"
INSTALL = "flash the Edge AI image of TI's Processor SDK"


def recipe(options: Options, precision: str, facts: Facts) -> Recipe:
    bits = BITS[precision]
    if "artifacts" in options:
        return Recipe(f"tidl-given-{bits}", f"{bits}-bit TIDL, from the folder in `artifacts`")
    description = f"{bits}-bit weights and activations, calibrated by TI's tools"
    return Recipe(f"tidl-{bits}", description, calibrates_on="inputs")


def refusal(options: Options, precision: str, facts: Facts) -> str | None:
    soc = compatibility.of_board(facts)
    if soc is None:
        return (
            "tidl needs a device with `board: ti` and a C7x; "
            "anywhere else TI's runtime only emulates one, and its times mean nothing"
        )
    if (stated := compatibility.named(options.get("soc", soc.name))) != soc:
        return f"`soc` is the {stated}, and the board has the {soc}"
    if options.get("core_number", 1) > soc.cores:
        return f"`core_number` is {options['core_number']}, and TIDL has {soc.cores} on the {soc}"
    return None


def host_obstacle(options: Options, facts: Facts) -> str | None:
    if "artifacts" in options:
        return None
    if platform.machine() != "x86_64":
        return "TI's tools run only on x86-64; compile there, and name the folder in `artifacts`"
    if missing := [f"`{key}`" for key in ("tools_path", "python") if key not in options]:
        return (
            f"tidl needs {' and '.join(missing)} to compile with TI's edgeai-tidl-tools, "
            "or a compiled folder in `artifacts`"
        )
    return None


def configure(options: Options) -> Backend:
    refuse_conflicts(options)
    return _backend(options, users_files(options))


def _backend(options: Options, watched: tuple[Path, ...] = ()) -> Backend:
    provider = Backend(
        PACKAGE,
        "onnx",
        partial(recipe, options),
        (Runtime("onnxruntime", "", install=INSTALL),),
        host_obstacle=partial(host_obstacle, options),
        precisions=tuple(BITS),
        refusal=partial(refusal, options),
        target_facts=("accelerator", "sdk"),
        configure=configure,
        watched=watched,
    )
    delegate = replace(
        provider,
        format="tflite",
        runtimes=(Runtime("tflite_runtime", "", install=INSTALL),),
        modules={
            "build": f"{PACKAGE}.tflite_build",
            "runtime": f"{PACKAGE}.device.tflite_session",
            "readback": f"{PACKAGE}.tflite_readback",
        },
    )
    return replace(provider, for_sources={"tflite": delegate})


BACKEND = _backend({})
