"""The `sweep` stage: sweep.csv, and the same rows as JSON for the plots."""

from pathlib import Path

from edgebench import paths
from edgebench.analysis.comparisons import with_comparisons
from edgebench.analysis.sweeps import SweepTable, numbers_moved, work_values
from edgebench.api.interface import read_interface
from edgebench.api.profile import Peak
from edgebench.api.row import Row, read_row
from edgebench.files import read_json, write_json
from edgebench.report.csv_table import write_csv
from edgebench.stages.requests import SweepRequest

COLUMNS = [
    *("backend", "precision", "device", "status", "reason"),
    *("latency_ms", "latency_p90_ms", "compute_ms", "throughput", "power_w", "energy_mj"),
    *("macs", "bytes", "gops", "gb_per_s", "peak_gops", "peak_share", "bound"),
    *("placement", "offload_share", "fallback", "ran_in", "precision_share", "findings"),
    *("samples", "calibration_samples", "metric", "quality", "quality_low", "quality_high"),
    *("quality_delta", "delta_low", "delta_high", "verdict", "agreement", "sqnr_db", "folder"),
    *("metric_unit", "higher_is_better"),
]
# True of every generated operator, so no news.
OF_EVERY_OPERATOR = ("synthetic_inputs", "random_weights")


def run(request: SweepRequest) -> None:
    about, metrics = request.about, request.metrics
    # A job that failed has left its file empty.
    roofs: dict[str, list[Peak]] = {
        device: read_json(file) if file.stat().st_size else []
        for device, file in zip(about["devices"], request.peaks, strict=True)
    }
    # A point is its own baseline, so its speed-up of 1 must not enter a comparison.
    measured = with_comparisons([read_row(file) | {"speedup": None} for file in metrics])
    rows = [
        dict(zip(about["keys"], values, strict=True))
        | _row(row, roofs[row["device"]], is_operator=about["op"] is not None)
        | {"precision": precision, "folder": str(file.parent)}
        for row, file, (precision, *values) in zip(measured, metrics, request.points, strict=True)
    ]
    write_csv(rows, request.table, [*about["keys"], *COLUMNS])
    write_json(request.summary, SweepTable(**about, rows=rows))


def _row(row: Row, peaks: list[Peak], is_operator: bool) -> dict[str, object]:
    detail = row["detail"]
    findings = [
        each
        for each in detail["findings"]
        if not (is_operator and each["code"] in OF_EVERY_OPERATOR)
    ]
    values = {column: row.get(column) for column in COLUMNS}
    values |= {"findings": ";".join(each["code"] for each in findings), "evidence": findings}
    if row["status"] != "ok":
        return values
    ops, interface = (Path(each.format(**row)) for each in (paths.OPS, paths.INTERFACE))
    values |= work_values(row, numbers_moved(ops, read_interface(interface)), peaks)
    values["calibration_samples"] = detail["data"]["calibration_samples"]
    if is_operator:  # its rows are no samples, and its outputs no scores
        values |= dict.fromkeys(["throughput", "samples", "metric", "verdict", "agreement"])
        values["calibration_samples"] = None
    return values
