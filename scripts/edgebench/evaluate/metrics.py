"""The `evaluate` stage: one variant's row."""

from pathlib import Path
from typing import Any

from edgebench.evaluate import classification, findings
from edgebench.evaluate.columns import as_row, with_findings
from edgebench.evaluate.comparison import MATCH_DB
from edgebench.evaluate.quality import quality_values
from edgebench.evaluate.speed import speed_values
from edgebench.files import read_json, write_json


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
) -> None:
    model, run = read_json(interface), read_json(answers / "run.json")
    manifest = read_json(artifact / "manifest.json")
    kind = context["precision_kind"]
    # Agreement on random inputs says nothing of how a lower precision treats real ones.
    can_match = kind == "fp32" or context["dataset"] is not None
    quality = quality_values(
        classification.read_answers(answers),
        classification.read_answers(reference),
        classification.read_labels(inputs),
        context["max_drop"],
        outputs_match=can_match and run["sqnr_db"] >= MATCH_DB and not run["faults"],
    )
    row = as_row(
        {
            **variant,
            **context,
            **run,
            **quality,
            **speed_values(read_json(timing), model["batch"], model["macs"]),
            **_provenance(source, inputs, model, manifest, context["dataset"]),
            "status": "ok",
            "batch": model["batch"],
            "classes": classification.class_count(model),
            "macs": model["macs"],
            "size_bytes": sum(file["bytes"] for file in manifest["files"].values()),
            "precision_share": _precision_share(run["macs_by_precision"], kind, model),
        }
    )
    write_json(metrics, with_findings(row, findings.of_row(row)))


def _precision_share(executed: dict[str, int], kind: str, model: dict[str, Any]) -> float | None:
    if not (executed and model["macs"]):
        return None
    # Float kernels pad channels and multiply zeros; that must not thin the integer kernels' share.
    total = min(sum(executed.values()), model["macs"] * model["batch"])
    return min(1.0, executed.get(kind, 0) / total)


def _provenance(
    source: Path,
    inputs: Path,
    model: dict[str, Any],
    manifest: dict[str, Any],
    dataset: str | None,
) -> dict[str, Any]:
    data = read_json(inputs / "data.json")
    samples, pool = (
        read_json(inputs / split / "samples.json")["count"] for split in ("test", "calibration")
    )
    calibrated = manifest["calibration_size"] and min(pool, manifest["calibration_size"])
    return {
        "samples": samples,
        "source": read_json(source / "source.json")["origin"],
        "route": manifest["route"],
        "recipe": manifest["recipe"],
        "data": {"name": dataset, "samples": samples, "calibration_samples": calibrated},
        "preprocess": data["preprocess"],
        "notes": model["notes"] + data["notes"],
    }
