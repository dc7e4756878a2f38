"""The `collect` stage: all rows together, with the findings that compare them."""

from collections.abc import Sequence
from pathlib import Path

from edgebench.evaluate.speed import latencies_ms
from edgebench.evaluate.timeline import timeline
from edgebench.files import read_json, write_json
from edgebench.imports.findings import compare
from edgebench.summary.explanations import add_layers, name_worst_nodes
from edgebench.summary.rivals import judged
from edgebench.summary.table import write_table

PLOTTED_SAMPLES = 2000


def collect(
    table: Path,
    summary: Path,
    metrics: Sequence[Path] = (),
    timings: Sequence[Path] = (),
    profiles: Sequence[Path] = (),
    profile_records: Sequence[Path] = (),
    errors: Sequence[Path] = (),
    imports: Sequence[Path] = (),
    requirements: dict[str, dict[str, float]] | None = None,  # by model
) -> None:
    rows = judged([read_json(file) for file in metrics], requirements or {})
    imported = compare([read_json(file) | {"imported": file.parent.name} for file in imports])
    write_table([*rows, *imported], table)
    by_folder = {file.parent: row for file, row in zip(metrics, rows, strict=True)}
    for profile, record in zip(profiles, profile_records, strict=True):
        add_layers(by_folder[profile.parent], profile, record)
    for file in errors:
        name_worst_nodes(by_folder[file.parent], file)
    for row, timing in zip(rows, timings, strict=True):
        if row["status"] == "ok":
            timed = read_json(timing)
            samples = latencies_ms(timed["rounds"])
            row["detail"]["timeline"] = timeline(timed)
            row["detail"]["latency_samples_ms"] = samples[:: 1 + len(samples) // PLOTTED_SAMPLES]
    write_json(summary, {"rows": rows, "imports": imported})
