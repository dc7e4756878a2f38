"""TI's tools compile on an x86 host, and the board's own runtime runs the result on the C7x."""

import platform
from dataclasses import replace
from functools import partial
from pathlib import Path

from edgebench.api.backend import Backend, ModelTraits, Options, Recipe, RuntimePackage
from edgebench.api.facts import Facts
from edgebench.api.plugins import Ref
from edgebench.api.precision import INT8, INT16, Precision
from edgebench.backends.litert.spec import CONVERTERS
from edgebench.backends.tidl import compatibility
from edgebench.backends.tidl.options import refuse_conflicts, users_files

PACKAGE = "edgebench.backends.tidl"
INSTALL = "flash the Edge AI image of TI's Processor SDK"


def recipe(options: Options, precision: Precision, facts: Facts) -> Recipe:
    bits = precision.weights.bits
    if "artifacts" in options:
        return Recipe(f"tidl-given-{bits}", f"{bits}-bit TIDL, from the folder in `artifacts`")
    description = f"{bits}-bit weights and activations, calibrated by TI's tools"
    return Recipe(f"tidl-{bits}", description, calibrates_on="inputs")


def unsupported_reason(options: Options, precision: Precision, facts: Facts) -> str | None:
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


def missing_prerequisite(options: Options, facts: Facts) -> str | None:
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


def configure(backend: Backend) -> Backend:
    options = backend.options
    refuse_conflicts(options)
    return replace(
        backend,
        recipe=partial(recipe, options),
        unsupported_reason=partial(unsupported_reason, options),
        missing_prerequisite=partial(missing_prerequisite, options),
        watched=users_files(options),
    )


def specialize(backend: Backend, model: ModelTraits) -> Backend:
    """A .tflite source goes through TI's delegate, and all else through its ONNX Runtime."""
    if model.source_format != "tflite" or model.follows_choice:
        return backend
    return replace(
        backend,
        packages=(RuntimePackage("tflite_runtime", "", install=INSTALL),),
        runtime=Ref(f"{PACKAGE}.device.delegate"),
        format="tflite",
        converters=CONVERTERS,
    )


BACKEND = Backend(
    name="tidl",
    environment="onnx",
    packages=(RuntimePackage("onnxruntime", "", install=INSTALL),),
    compiler=Ref(f"{PACKAGE}.build"),
    runtime=Ref(f"{PACKAGE}.runtime"),
    inspector=Ref(f"{PACKAGE}.readback"),
    profile_reader=Ref(f"{PACKAGE}.profile"),
    precisions=(INT8, INT16),
    recipe=partial(recipe, {}),
    unsupported_reason=partial(unsupported_reason, {}),
    missing_prerequisite=partial(missing_prerequisite, {}),
    target_facts=("accelerator", "sdk"),
    options_schema=Path(__file__).with_name("options.json"),
    configure=configure,
    specialize=specialize,
)
