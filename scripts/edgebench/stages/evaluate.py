"""The `evaluate` stage: one variant's row."""

from pathlib import Path
from typing import Any

from edgebench.analysis import findings, provenance
from edgebench.analysis.speed import speed_values, timing_notes
from edgebench.analysis.suspicion import suspicion
from edgebench.api.row import as_row, with_findings
from edgebench.files import read_json, write_json
from edgebench.graph.comparison import matches
from edgebench.privacy import shared_options
from edgebench.tasks.prepared import Prepared
from edgebench.tasks.quality import Match, quality_values


def evaluate(
    source: Path,
    interface: Path,
    inputs: Path,
    reference: Path,
    artifact: Path,
    answers: Path,
    timing: Path,
    metrics: Path,
    variant: dict[str, str],
    context: dict[str, Any],
    environments: list[str],  # through which the model has passed
) -> None:
    model, run = read_json(interface), read_json(answers / "run.json")
    manifest, timed = read_json(artifact / "manifest.json"), read_json(timing)
    kind = context["precision_kind"]
    about, prepared = read_json(source / "source.json"), Prepared(inputs)
    # Agreement on random inputs or weights says nothing of how a lower precision treats real ones.
    can_match = kind == "fp32" or (context["dataset"] is not None and not about["random_weights"])
    match = None
    if can_match and matches(run["sqnr_db"]) and not run["faults"]:
        match = Match(run["compared_samples"], kind != ("int8" if model["quantized"] else "fp32"))
    quality = quality_values(answers, reference, prepared, context["max_drop"], match)
    notes = about["notes"] + model["notes"] + prepared.notes
    row = as_row(
        {
            **variant,
            **context,
            **run,
            **quality,
            **speed_values(timed, model["batch"], model["macs"]),
            **provenance.hashes(about, model, inputs, manifest, context["config"]),
            **provenance.device(context["device_facts"], timed),
            "toolchain": provenance.toolchain(environments, manifest, run),
            **_origin(about, prepared, model, read_json(reference / "reference.json")),
            **_build(inputs, manifest, context["dataset"]),
            "notes": [*notes, *manifest["notes"], *timing_notes(timed)],
            "status": "ok",
            "batch": model["batch"],
            "classes": prepared.classes,
            "class_names": prepared.class_names,
            "macs": model["macs"],
            "size_bytes": sum(file["bytes"] for file in manifest["files"].values()),
            "precision_share": _precision_share(run["macs_by_precision"], kind, model),
            "offload_share": run["placement"] and run["placement"]["offload_share"],
        }
    )
    doubt = suspicion(row["metric"], row["detail"])
    row["detail"]["reference_is_usable"] = not (doubt and doubt.is_grave)
    write_json(metrics, with_findings(row, findings.of_row(row)))


def _precision_share(executed: dict[str, int], kind: str, model: dict[str, Any]) -> float | None:
    if not (executed and model["macs"]):
        return None
    # Float kernels pad channels and multiply zeros; that must not thin the integer kernels' share.
    total = min(sum(executed.values()), model["macs"] * model["batch"])
    return min(1.0, executed.get(kind, 0) / total)


def _origin(
    about: dict[str, Any], prepared: Prepared, model: dict[str, Any], reference: dict[str, Any]
) -> dict[str, Any]:
    decoding = None
    if prepared.layout:
        decoding = {"decode": prepared.layout["decode"], **reference["selection"]}
        if decoding["decode"] == "boxes":
            del decoding["nms_iou"]
    return {
        "source": about["origin"],
        "random_weights": about["random_weights"],
        "quantized_source": bool(model["quantized"]),
        "export_check": reference["export_check"],
        "preprocess": prepared.preprocess,
        "decoding": decoding,
        "preprocessing": (prepared.preprocess or {}) | (decoding or {}),
    }


def _build(inputs: Path, manifest: dict[str, Any], dataset: str | None) -> dict[str, Any]:
    samples, pool = (
        read_json(inputs / split / "samples.json")["count"] for split in ("test", "calibration")
    )
    calibrated = manifest["calibration_size"] and min(pool, manifest["calibration_size"])
    return {
        "samples": samples,
        "route": manifest["route"],
        "recipe": manifest["recipe"],
        "options": shared_options(manifest["options"]),
        "tf32": manifest.get("tf32"),
        "choice": manifest.get("choice"),
        "data": {"name": dataset, "samples": samples, "calibration_samples": calibrated},
    }
