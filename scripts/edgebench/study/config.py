"""Decides which config applies: the files given, one model file, or config.yaml."""

import os
import re
from pathlib import Path
from typing import Any

import yaml
from snakemake.utils import update_config

from edgebench.errors import ConfigError
from edgebench.paths import RESERVED_MODELS
from edgebench.study.validation import validate

PROJECT = Path(__file__).parents[3]
FIRST_ANSWER_TIMING = {"rounds": 4, "seconds": 3}


def load(from_files: dict[str, Any] | None, overrides: dict[str, Any]) -> tuple[Any, Path]:
    """The valid config, and the folder that its paths are relative to.

    `from_files` is what --configfile gave, if it was used, and `overrides` what --config gave.
    """
    folder = Path()
    if from_files is not None:
        config = dict(from_files)
    elif "model" in overrides:
        config = {}
    else:
        folder = folder if Path("config.yaml").exists() else PROJECT
        config = _read(folder / "config.yaml")
    update_config(config, {key: _typed(value, key) for key, value in overrides.items()})
    if isinstance(config.get("model"), str):
        if "models" in config:
            raise ConfigError("model: this is a whole study, so `models` cannot be given too.")
        config.setdefault("timing", FIRST_ANSWER_TIMING)
        config["models"] = {_name_of(config["model"]): {"source": config["model"]}}
    validate(config)
    return config, folder


def existing_path(text: str, folder: Path, where: str, is_folder: bool = False) -> Path:
    expanded = os.path.expandvars(text)
    path = (folder / os.path.expanduser(expanded)).absolute()  # noqa: PTH111 (it never raises)
    if path.is_dir() if is_folder else path.is_file():
        return path
    if unset := re.search(r"\$\{?(\w+)", expanded):
        raise ConfigError(f"{where}: {text!r} was not found, and ${unset[1]} is not set.")
    raise ConfigError(f"{where}: there is no {'folder' if is_folder else 'file'} {str(path)!r}.")


def _read(path: Path) -> dict[str, Any]:
    try:
        config = yaml.safe_load(path.read_bytes())
    except yaml.YAMLError as error:
        raise ConfigError(f"{path} is not valid YAML: {' '.join(str(error).split())}") from None
    if not isinstance(config, dict):
        raise ConfigError(f"{path} must hold keys and values, `models` among them.")
    return config


def _typed(value: Any, key: str = "") -> Any:
    """Snakemake hands over nested --config values, and true and false, as text."""
    if isinstance(value, dict):
        return {name: _typed(each, name) for name, each in value.items()}
    if isinstance(value, list):
        return [_typed(each) for each in value]
    if isinstance(value, str) and re.fullmatch(r"true|false|-?\d+(\.\d+)?", value):
        return value if key == "model" else yaml.safe_load(value)
    return value


def _name_of(source: str) -> str:
    stem = re.sub(r"\.onnx$|\.py:\w+$|@\w+$", "", source.rsplit("/")[-1], flags=re.IGNORECASE)
    name = re.sub(r"[\\{}\x00-\x1f]", "-", stem).lstrip(" ._-")[:100]
    return name if name and name not in RESERVED_MODELS else "model"
