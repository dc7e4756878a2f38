"""The columns of summary.csv, which are also the keys of metrics.json."""

from typing import Any

Row = dict[str, Any]

FORMAT_VERSION = 1  # a new column needs no new version; a new meaning does
COLUMNS = [
    *("model", "backend", "precision", "device", "batch", "status", "reason"),
    *("samples", "metric", "quality", "quality_low", "quality_high"),
    *("quality_delta", "delta_low", "delta_high", "verdict", "agreement", "sqnr_db"),
    *("latency_ms", "latency_p90_ms", "latency_p99_ms", "speedup", "speedup_low", "speedup_high"),
    *("throughput", "load_ms", "first_run_ms", "copy_ms", "compute_ms"),
    *("size_bytes", "peak_memory_mb", "cpu_percent", "gpu_percent", "accelerator_memory_mb"),
    *("power_w", "energy_mj", "macs", "gops", "precision_share", "offload_share", "findings"),
    *("top5", "top5_low", "top5_high", "ap50", "ap75", "imported", "misses"),
    *("preprocess_ms", "postprocess_ms", "contended_ms", "contention", "sustained_ms", "drift"),
    *("loadgen_p90_ms", "loadgen_throughput", "latency_low_ms", "latency_high_ms"),
    *("rounds", "threads", "yardsticks", "yardsticks_low", "yardsticks_high", "yardstick"),
    *("format_version", "model_sha256", "graph_sha256", "data_sha256", "calibration_sha256"),
    *("artifact_sha256", "config_sha256", "toolchain", "hardware", "device_state"),
    "preprocessing",
]


def as_row(values: dict[str, Any]) -> Row:
    """Every column, None where unknown; the values that are no column go under `detail`."""
    detail = {key: value for key, value in values.items() if key not in COLUMNS}
    row = {column: values.get(column) for column in COLUMNS} | {"detail": detail}
    return with_findings(row | {"format_version": FORMAT_VERSION}, [])


def with_findings(row: Row, findings: list[dict[str, str]]) -> Row:
    every = [*row["detail"].get("findings", []), *findings]
    codes = ";".join(finding["code"] for finding in every)
    return row | {"findings": codes, "detail": row["detail"] | {"findings": every}}


def failure_row(variant: dict[str, str], batch: int | None, context: dict[str, Any]) -> Row:
    """The wrapper fills in the status and the reason."""
    return as_row({**variant, "batch": batch, **context})
