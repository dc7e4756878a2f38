"""The `import` stage: a row and a table of layers from trtexec's files."""

from pathlib import Path
from typing import Any

from edgebench.analysis.layers.layers_csv import tabulate, write_table
from edgebench.analysis.layers.network import Network
from edgebench.analysis.layers.peaks import stated_peaks
from edgebench.api.profile import Profile
from edgebench.api.row import with_findings
from edgebench.backends.tensorrt.imports import findings
from edgebench.backends.tensorrt.imports.engine import Engine
from edgebench.backends.tensorrt.imports.evidence import Evidence, read_evidence
from edgebench.backends.tensorrt.imports.identity import identity, imported_row
from edgebench.backends.tensorrt.imports.model import batch_of, require_same_inputs, rescale
from edgebench.backends.tensorrt.imports.speed import speed_values
from edgebench.files import read_json, write_json

LOWEST_FIRST = ("int8", "fp16", "fp32")


def import_logs(
    table: Path,
    metrics: Path,
    name: str,
    entry: dict[str, Any],
    simplified: Path | None = None,
    interface: Path | None = None,
    missing: str | None = None,
) -> None:
    evidence = read_evidence({key: Path(file) for key, file in entry["files"].items()})
    speed, speed_notes = speed_values(evidence)
    model = read_json(interface) if interface and not missing else None
    batch, notes = batch_of(entry.get("batch"), evidence.settings, model)
    network = None
    if model and simplified and batch:
        require_same_inputs(evidence.settings, model)
        network = Network(simplified)
        rescale(network, model["batch"], batch)
    elif missing:
        notes.append(f"There are no MACs, because the model's {missing}")
    elif evidence.profile and "model" in entry:
        notes.append(f"There are no MACs, because {entry['model']} is not one of `models`.")
    engine = Engine(evidence, network)
    layers = None
    if evidence.profile:
        profile = Profile("trtexec's profiler", engine.layers, None, engine.notes)
        layers = tabulate(profile, network, stated_peaks(entry.get("peaks", {})))

    values = identity(name, entry)
    values["imported"] |= _told(evidence) | {"timed_by": speed.pop("timed_by")}
    allowed = evidence.settings.allowed or frozenset()
    kind = entry.get("precision") or next((each for each in LOWEST_FIRST if each in allowed), None)
    macs, placement = model and model["macs"], engine.placement()
    runs_per_s = speed.pop("runs_per_s")
    throughput = batch and runs_per_s and batch * runs_per_s
    executed = engine.macs_by("precision")
    values |= speed | {
        "status": "ok",
        "precision": kind,
        "precision_kind": kind,
        "batch": batch,
        "throughput": throughput,
        "macs": macs,
        "gops": 2 * macs * throughput / 1e9 if macs and throughput else None,
        "macs_by_precision": executed,
        "products_by_precision": engine.products_by_precision(),
        "precision_share": (
            executed.get(kind, 0) / sum(executed.values()) if executed and kind else None
        ),
        "placement": placement,
        "offload_share": placement and placement["offload_share"],
        "layers": layers,
        "notes": [*evidence.notes, *speed_notes, *notes, *([] if layers else engine.notes)],
    }
    row = imported_row(values)
    write_table(layers["rows"] if layers else [], table)
    write_json(metrics, with_findings(row, findings.of_row(row)))


def _told(evidence: Evidence) -> dict[str, Any]:
    console, settings = evidence.console, evidence.settings
    if not console:
        return {}
    return {
        "version": console.version,
        "gpu": console.device,
        "flags": list(settings.flags),
        "network": settings.network,
        "allowed": sorted(settings.allowed) if settings.allowed else None,
    }
