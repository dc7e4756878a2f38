"""The sources that PyTorch and Keras both take, and which of the two gets each."""

import re
from typing import Any

from edgebench.api.source import Entry
from edgebench.errors import ConfigError

NAMES = ("file.py:function", "hf://timm/NAME")
FUNCTION = r"(.+\.py):(\w+)"
HUB = r"hf://(timm/[\w.-]+)(?:@([0-9a-f]{40}))?"
# Keras can load these, which spares the default study PyTorch's several gigabytes.
KERAS_READS = r"timm/resnet(18|26|34|50|101|152)\.\w+"
IMPORTS_PYTORCH = r"^\s*(?:from|import) (?:torch|torchvision|timm)\b"


def function_or_hub(entry: Entry, framework: str) -> dict[str, Any] | None:
    """If this framework gets it: the `module` of its exporter, and fields of its `Source`."""
    if entry.is_named(FUNCTION):
        return _function(entry, framework)
    return _hub(entry, framework) if entry.is_named(HUB) else None


def _function(entry: Entry, framework: str) -> dict[str, Any] | None:
    file, name = entry.function("source", entry.text)
    imports_pytorch = re.search(IMPORTS_PYTORCH, file.read_text(errors="replace"), re.M)
    if framework != (entry.take("framework") or ("pytorch" if imports_pytorch else "keras")):
        return None
    if (weights := entry.take("weights")) not in (None, "random"):
        raise ConfigError(
            f"{entry.where}.weights: a function loads its own weights; "
            "`random` says that it does not."
        )
    stated = {"random_weights": True} if weights else {}
    return {
        "module": "function",
        "files": {"file": file},
        "settings": {"name": name},
        "stated": stated,
    }


def _hub(entry: Entry, framework: str) -> dict[str, Any] | None:
    repository, _, revision = entry.text.removeprefix("hf://").partition("@")
    usual = "keras" if re.fullmatch(KERAS_READS, repository) else "pytorch"
    if framework != (entry.take("framework") or usual):
        return None
    return {"module": "hub", "settings": {"repository": repository, "revision": revision or None}}
