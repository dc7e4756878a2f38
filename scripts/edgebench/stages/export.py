"""The `export` stage: fetch and check the source's files, and call its format's function."""

import pkgutil
from pathlib import Path
from typing import Any

from edgebench.errors import Failed
from edgebench.files import sha256_of, sha256_of_all, weights_file, write_json
from edgebench.privacy import shared_location
from edgebench.sources.download import download


def export(
    exported: Path,
    source: Path,
    origin: str,
    function: str,
    files: dict[str, str | dict[str, str]],
    checksums: dict[str, str],
    settings: dict[str, Any],
    stated: dict[str, Any] | None = None,
) -> None:
    found = {
        name: Path(file) if isinstance(file, str) else download(**file)
        for name, file in files.items()
    }
    for name, expected in checksums.items():
        if (actual := sha256_of(found[name])) != expected:
            raise Failed(f"{found[name]} has the SHA-256 {actual}, not {expected}")
    about = pkgutil.resolve_name(function)(exported, source, **found, **settings)
    defaults = {"origin": origin, "preprocess": {}, "random_weights": False, "notes": []}
    defaults["sha256"] = sha256_of_all(found.values() or [exported, weights_file(exported)])
    told = defaults | about | (stated or {})
    write_json(source / "source.json", told | {"origin": shared_location(told["origin"])})
