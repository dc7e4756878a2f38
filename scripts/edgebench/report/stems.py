"""Names for figures' files that are safe in a path and a URL, and unique whatever the case."""

import re
import unicodedata

from edgebench.analysis.rows import Group


def file_stems(groups: list[Group]) -> list[str]:
    return _unique([f"{_slug(g.model, 'model')}-{_slug(g.device, 'device')}" for g in groups])


def device_stems(devices: list[str]) -> list[str]:
    return _unique([_slug(device, "device") for device in devices])


def _unique(wanted: list[str]) -> list[str]:
    stems: list[str] = []
    for name in wanted:
        stem, copy = name, 1
        while stem in stems:
            copy += 1
            stem = f"{name}-{copy}"
        stems.append(stem)
    return stems


def _slug(name: str, otherwise: str) -> str:
    unaccented = unicodedata.normalize("NFKD", name).encode("ascii", "ignore").decode()
    return re.sub(r"[^a-z0-9]+", "-", unaccented.lower())[:40].strip("-") or otherwise
