"""The `evaluate` stage: one variant's row."""

from typing import Any

from edgebench.analysis import findings
from edgebench.analysis.provenance import provenance
from edgebench.analysis.speed import speed_values, timing_notes
from edgebench.analysis.suspicion import suspicion
from edgebench.api.interface import Interface, read_interface
from edgebench.api.manifest import read_manifest
from edgebench.api.precision import FP32, INT8, PRECISIONS, Precision
from edgebench.api.row import Origin, Outcome, as_row, with_findings
from edgebench.api.run import read_run
from edgebench.api.source import read_source
from edgebench.api.timing import read_timing
from edgebench.files import read_json, write_json
from edgebench.graph.comparison import matches
from edgebench.privacy import shared_options
from edgebench.stages.requests import EvaluateRequest
from edgebench.tasks.prepared import Prepared
from edgebench.tasks.quality import Match, quality_values
from edgebench.tasks.settings import Selection


def run(request: EvaluateRequest) -> None:
    context, inputs, reference = request.context, request.inputs, request.reference
    model, ran = read_interface(request.interface), read_run(request.answers)
    manifest, timed = read_manifest(request.artifact), read_timing(request.timing)
    kind = PRECISIONS[context["precision_kind"]]
    about, prepared = read_source(request.source), Prepared(inputs)
    # Agreement on random inputs or weights says nothing of how a lower precision treats real ones.
    can_match = not kind.rounds or (context["dataset"] is not None and not about["random_weights"])
    match = None
    if can_match and matches(ran["sqnr_db"]) and not ran["faults"]:
        match = Match(ran["compared_samples"], kind != (INT8 if model["quantized"] else FP32))
    quality = quality_values(request.answers, reference, prepared, context["max_drop"], match)
    notes = about["notes"] + model["notes"] + prepared.notes
    notes += manifest["notes"] + timing_notes(timed)
    samples, pool = (
        read_json(inputs / split / "samples.json")["count"] for split in ("test", "calibration")
    )
    calibrated = manifest["calibration_size"] and min(pool, manifest["calibration_size"])
    of_reference = read_json(reference / "reference.json")
    origin: Origin = {
        "source": about["origin"],
        "random_weights": about["random_weights"],
        "quantized_source": bool(model["quantized"]),
        "export_check": of_reference["export_check"],
        "data": {"name": context["dataset"], "samples": samples, "calibration_samples": calibrated},
        "classes": prepared.classes,
        "class_names": prepared.class_names,
        "preprocess": prepared.preprocess,
        "decoding": _decoding(prepared, of_reference.get("selection")),
        "route": manifest["route"],
        "recipe": manifest["recipe"],
        "options": shared_options(manifest["options"]),
        "tf32": manifest.get("tf32"),
        "choice": manifest.get("choice"),
        "notes": notes,
    }
    outcome: Outcome = {
        "status": "ok",
        "batch": model["batch"],
        "samples": samples,
        "macs": model["macs"],
        "size_bytes": sum(file["bytes"] for file in manifest["files"].values()),
        "precision_share": _precision_share(ran["macs_by_precision"], kind, model),
        "offload_share": ran["placement"]["offload_share"] if ran["placement"] else None,
    }
    speed = speed_values(timed, model["batch"], model["macs"])
    made_from = provenance(
        about["sha256"], model, inputs, manifest, ran, timed, context, origin, request.environments
    )
    row = as_row(request.variant, context, outcome, ran, quality, speed, made_from, origin)
    doubt = suspicion(row["metric"], row["detail"])
    row["detail"]["reference_is_usable"] = not (doubt and doubt.is_grave)
    write_json(request.metrics, with_findings(row, findings.of_row(row)))


def _precision_share(executed: dict[str, int], kind: Precision, model: Interface) -> float | None:
    if not (executed and model["macs"]):
        return None
    # Float kernels pad channels and multiply zeros; that must not thin the integer kernels' share.
    total = min(sum(executed.values()), model["macs"] * model["batch"])
    return min(1.0, kind.macs_in(executed) / total)


def _decoding(prepared: Prepared, selection: Selection) -> dict[str, Any] | None:
    if not prepared.layout:
        return None
    decoding = {"decode": prepared.layout["decode"], **selection}
    if decoding["decode"] == "boxes":
        del decoding["nms_iou"]
    return decoding
