"""The config that applied to one variant, as far as it may be shared, in the shape of a study."""

from typing import Any

from edgebench.agent.probe import BOARD_FACTS
from edgebench.privacy import shared_location, shared_options
from edgebench.study.devices import APPLICATION
from edgebench.study.entities import Study, Variant

# A key that is not named here appears in no report. Besides the private ones, that leaves out those
# that change no result, such as `requirements` and `timeouts`.
SHARED = {
    "study": ("max_drop", "timing", *APPLICATION),
    "datasets": (
        *("task", "images", "arrays", "classes", "example", "labels", "calibration", "limit"),
        *("columns", "yolo", "format"),
    ),
    "models": (
        *("source", "sha256", "weights", "weights_sha256", "custom_objects", "framework"),
        *("dataset", "batch", "shapes", "preprocess", "classes", "scores", "background"),
        *("decode", "confidence", "nms_iou", "max_detections", "box_units", "box_order"),
        *("category_ids", "heads", "constants", "max_drop", "expected_quality"),
        *("calibration_method", "equalize", "correct_bias", "keep_float"),
    ),
    "precisions": (
        *("use", "calibration_size", "max_drop"),
        *("calibration_method", "equalize", "correct_bias", "keep_float"),
    ),
    "devices": (
        *("board", "emulated", "threads", "cpus", "pin_clocks", "power_mode", "accelerator_mhz"),
        *("baseline", "python", "power_command", *APPLICATION),
    ),
}
SHARED_FACTS = (
    *("host", "cpu", "arch", "isa", "cores", "memory_mb", "os", "python", "emulated", "gpu"),
    *("board", "sdk", "runtimes", *BOARD_FACTS),
)
LOCATIONS = (
    *("images", "arrays", "classes", "labels", "calibration", "yolo"),
    *("source", "weights", "custom_objects", "decode", "python"),
)
COMMANDS = ("power_command", "background_command")  # that there is one may be told
WITHHELD = "..."


def applied_config(study: Study, variant: Variant) -> dict[str, Any]:
    config = study.config
    if variant in study.points:
        return {}

    def entry(section: str, name: str) -> dict[str, Any]:
        listed = config.get(section)
        given = listed.get(name) or {} if isinstance(listed, dict) else {}
        return {name: shared_options(given) if section == "backends" else _shared(given, section)}

    dataset = study.models[variant.model].dataset
    sections = ("models", "backends", "precisions", "devices")
    return {
        **({"datasets": entry("datasets", dataset)} if dataset else {}),
        **{section: entry(section, name) for section, name in zip(sections, variant, strict=True)},
        **_shared(config, "study"),
    }


def shared_facts(facts: dict[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in facts.items() if key in SHARED_FACTS}


def private_texts(study: Study) -> dict[str, str]:
    every = (each.transport.private_texts(WITHHELD) for each in study.devices.values())
    return {text: shown for each in every for text, shown in each.items()}


def _shared(given: dict[str, Any], section: str) -> dict[str, Any]:
    def told(key: str, value: Any) -> Any:
        if key in COMMANDS and value:
            return WITHHELD
        return shared_location(value) if key in LOCATIONS and isinstance(value, str) else value

    return {key: told(key, value) for key, value in given.items() if key in SHARED[section]}
