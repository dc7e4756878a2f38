"""What differs between the two runs of a variant, apart from its results."""

from collections.abc import Iterator

from edgebench.evaluate.columns import Row
from edgebench.report.quantities import settings_text

MAPPINGS = {
    "toolchain": "Toolchain",
    "hardware": "Device",
    "device_state": "Device state",
    "preprocessing": "Preprocessing",
}
HASHES = {
    "model_sha256": ("Model", "the source"),
    "graph_sha256": ("Model", "the simplified graph"),
    "data_sha256": ("Data", "the test set or its labels"),
    "calibration_sha256": ("Data", "the calibration samples"),
    "config_sha256": ("Config", "the settings that apply"),
}
NUMBERS = {"batch": "Config", "samples": "Data", "threads": "Device state"}
DISTURBANCES = ("noisy", "throttled")

Change = tuple[str, str]  # its kind, and what it is


def changes(old: Row, new: Row) -> Iterator[Change]:
    for column, kind in MAPPINGS.items():
        if (before := old[column]) is not None and (after := new[column]) is not None:
            for key in dict.fromkeys([*before, *after]):
                if before.get(key) != after.get(key):
                    yield kind, f"{key}: {_told(before.get(key), after.get(key))}"
    for column, (kind, what) in HASHES.items():
        if old[column] and new[column] and old[column] != new[column]:
            yield kind, f"{what} changed"
    for column, kind in NUMBERS.items():
        if old[column] and new[column] and old[column] != new[column]:
            yield kind, f"{column}: {old[column]:g} → {new[column]:g}"
    for code in DISTURBANCES:
        was, now = (code in (row["findings"] or "").split(";") for row in (old, new))
        if was != now:
            yield "Device state", f"only {'this' if now else 'the earlier'} timing was {code}"


def _told(before: object, after: object) -> str:
    # Names are a set, such as a CPU's instructions; numbers have an order, such as a mean's.
    if isinstance(before, list) and isinstance(after, list) and _are_names([*before, *after]):
        lost = [f"−{each}" for each in before if each not in after]
        return " ".join([*lost, *(f"+{each}" for each in after if each not in before)])
    shown = (settings_text(each) if isinstance(each, dict) else each for each in (before, after))
    return " → ".join("none" if each in (None, "", []) else str(each) for each in shown)


def _are_names(values: list[object]) -> bool:
    return all(isinstance(each, str) for each in values)
