"""The backend's options: which go together, and what TI calls them."""

import os
import subprocess
from pathlib import Path

from edgebench.api.backend import Options
from edgebench.backends.tidl.package import Package
from edgebench.errors import ConfigError

FRAMES = "advanced_options:calibration_frames"
SCALE_TYPE = "advanced_options:quantization_scale_type"
META_TYPE = "object_detection:meta_arch_type"
META_FILE = "object_detection:meta_layers_names_list"
TI_NAMES = {
    "core_number": "core_number",
    "deny_list": "deny_list:layer_type",
    "deny_layers": "deny_list:layer_name",
    "accuracy_level": "accuracy_level",
    "calibration_iterations": "advanced_options:calibration_iterations",
}
# As in TI's examples and model zoo: the C7x converts inputs and outputs, and not the CPU.
DEFAULTS = {"advanced_options:add_data_convert_ops": 3}
SET_ELSEWHERE = {
    **{theirs: f"`{ours}`" for ours, theirs in TI_NAMES.items()},
    **dict.fromkeys((META_TYPE, META_FILE), "`meta_architecture`"),
    "deny_list": "`deny_list`",
    "tidl_tools_path": "`tools_path`",
    "artifacts_folder": "the workflow, or `artifacts`",
    "tensor_bits": "the precision",
    FRAMES: "the precision's `calibration_size`",
}
FOR_COMPILING = (
    *("tools_path", "python", "deny_list", "deny_layers"),
    *("accuracy_level", "calibration_iterations", "meta_architecture"),
)
MIXING = ("output_feature_16bit_names_list", "params_16bit_names_list", "mixed_precision_factor")
TOOL_SUFFIXES = {".so", ".out", ".cfg"}
FIND_RUNTIMES = """\
from importlib.util import find_spec
for spec in filter(None, map(find_spec, ["onnxruntime", "tflite_runtime"])):
    print(*spec.submodule_search_locations or (), sep="\\n")
"""


def refuse_conflicts(options: Options) -> None:
    for name in SET_ELSEWHERE.keys() & options.get("extra_options", {}):
        raise ConfigError(f"extra_options.{name}: this is set by {SET_ELSEWHERE[name]}.")
    for key in FOR_COMPILING:
        if key in options and "artifacts" in options:
            raise ConfigError(f"{key}: this is for compiling, and `artifacts` are compiled.")


def users_files(options: Options) -> tuple[Path, ...]:
    files = []
    if "python" in options:
        files.append(python := _file(options["python"], "python"))
        if not os.access(python, os.X_OK):
            raise ConfigError(f"python: {str(python)!r} is not a program.")
        files += _runtime_libraries(python)
    if "meta_architecture" in options:
        files.append(_file(options["meta_architecture"]["file"], "meta_architecture.file"))
    if "tools_path" in options:
        tools = _folder(options["tools_path"], "tools_path")
        files += sorted(each for each in tools.iterdir() if TOOL_SUFFIXES & set(each.suffixes))
    given = options.get("artifacts", {})
    for model, folder in ({"": given} if isinstance(given, str) else given).items():
        files += Package.find(_folder(folder, f"artifacts.{model}".rstrip("."))).files()
    return tuple(files)


def in_ti_terms(options: Options) -> dict[str, str]:
    named = {theirs: options[ours] for ours, theirs in TI_NAMES.items() if ours in options}
    return {
        name: ",".join(map(str, value)) if isinstance(value, list) else str(value)
        for name, value in (DEFAULTS | named | options.get("extra_options", {})).items()
    }


def mixes_precisions(ti_options: Options) -> bool:
    """Whether some layers of an 8-bit network may have 16 bits."""
    values = (str(ti_options.get(f"advanced_options:{name}") or "") for name in MIXING)
    return any(value not in ("", "-1") for value in values)


def _runtime_libraries(python: Path) -> list[Path]:
    """Half of TI's compiler is in its builds of the runtimes, whose versions stay the same."""
    try:
        found = subprocess.run(
            [python.absolute(), "-B", "-c", FIND_RUNTIMES],
            cwd="/",  # or a folder of the user's could pass for a package
            stdin=subprocess.DEVNULL,
            capture_output=True,
            check=False,  # compiling tells what is wrong with it, and costs only its rows
        )
    except OSError as error:
        raise ConfigError(f"python: {str(python)!r} does not start: {error.strerror}.") from None
    folders = (Path(os.fsdecode(line)) for line in found.stdout.splitlines())
    packages = (each for each in folders if each.name in ("onnxruntime", "tflite_runtime"))
    return sorted(file for package in packages for file in package.rglob("*.so*"))


def _file(path: str, key: str) -> Path:
    if not Path(path).is_file():
        raise ConfigError(f"{key}: {path!r} is a folder, not a file.")
    return Path(path)


def _folder(path: str, key: str) -> Path:
    if not Path(path).is_dir():
        raise ConfigError(f"{key}: {path!r} is a file, not a folder; unpack it if it is packed.")
    return Path(path)
