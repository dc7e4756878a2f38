"""What a row was made from, in columns, so that two summary.csv files tell what changed."""

from pathlib import Path
from typing import Any

from edgebench.engine.versions import tool_versions
from edgebench.files import read_json, sha256_of_json

HARDWARE = ("cpu", "arch", "isa", "cores", "model", "accelerator", "emulated")
STATE = ("os", "python", "power_mode", "accelerator_mhz", "ddr_mts", "gpu")

Json = dict[str, Any]


def hashes(source: Json, interface: Json, inputs: Path, manifest: Json, config: Json) -> Json:
    data = read_json(inputs / "data.json")["sha256"]
    files = {name: file["sha256"] for name, file in manifest["files"].items()}
    return {
        "model_sha256": source["sha256"],
        "graph_sha256": interface["sha256"],
        "data_sha256": data["test"],
        "calibration_sha256": data["calibration"] if manifest["calibration_size"] else None,
        "artifact_sha256": sha256_of_json(files),
        "config_sha256": sha256_of_json(config),
    }


def toolchain(environments: list[str], manifest: Json, run: Json) -> Json:
    """A device's own builder or runtime comes last, as it may not be the locked one."""
    versions: Json = {}
    for name, version in (
        *(pair for each in environments for pair in tool_versions(each).items()),
        *((f"built with {name}", version) for name, version in manifest["built_with"].items()),
        *((f"run with {name}", version) for name, version in run["runtime"].items()),
    ):
        known = versions.setdefault(name, version)
        if known != version:
            versions[name] = f"{known}, {version}"
    return versions


def device(facts: Json, timing: Json) -> Json:
    governors = {clock["governor"] for clock in timing["state"]["clocks"]} - {None}
    state = {key: facts.get(key) for key in STATE} | timing["settings"]
    state |= {"cpus": timing["cpus"], "governors": sorted(governors)}
    hardware = {key: facts.get(key) for key in HARDWARE}
    hardware["gpu"] = state["gpu"] and state["gpu"]["name"]  # the rest has its driver's version
    return {
        "hardware": {key: value for key, value in hardware.items() if value},
        "device_state": {key: value for key, value in state.items() if value},
    }
