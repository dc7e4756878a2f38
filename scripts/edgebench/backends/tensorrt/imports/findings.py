"""The findings that a log can support."""

from edgebench.analysis import findings
from edgebench.api.row import Finding, Row, with_findings

# Logs are of separate runs, so nothing cancels drift between them.
LEAST_SPEEDUP = 1.05


def of_row(row: Row) -> list[Finding]:
    checks = {"fallback": findings.fallback(row), "launch_bound": findings.launch_bound(row)}
    if wrong := _wrong_flags(row):
        flags = Finding(code="precision_not_applied", evidence=wrong[0], advice=wrong[1])
        return [flags, *findings.with_advice(row, checks)]
    return findings.with_advice(row, {"precision_not_applied": _wrong_kernels(row), **checks})


def compare(rows: list[Row]) -> list[Row]:
    """Adds `no_speedup` to each import that is no faster than an FP32 import like it."""
    return [with_findings(row, _against_fp32(row, rows)) for row in rows]


def _wrong_flags(row: Row) -> tuple[str, str] | None:
    asked, allowed = row["detail"]["precision_kind"], row["detail"]["imported"]["allowed"]
    if not (asked and allowed):
        return None
    listed = " and ".join(map(str.upper, allowed))
    if asked not in allowed:
        evidence = f"The command lacks --{asked}, so TensorRT was allowed only {listed}."
        return evidence, f"Build the engine again with --{asked}."
    if asked == "fp32" and len(allowed) > 1 and not row["detail"]["macs_by_precision"]:
        evidence = f"It is declared as FP32, but TensorRT was allowed {listed}."
        return evidence, "Correct the entry's `precision`, or build the engine without those flags."
    return None


def _wrong_kernels(row: Row) -> str | None:
    asked, counts = row["detail"]["precision_kind"], row["detail"]["products_by_precision"]
    if row["precision_share"] is not None:
        return findings.precision_not_applied(row)
    total = sum(counts.values())
    if not asked or 2 * counts.get(asked, 0) >= total:
        return None
    return f"{counts.get(asked, 0)} of {total} convolutions and products ran in {asked.upper()}."


def _against_fp32(row: Row, rows: list[Row]) -> list[Finding]:
    if row["status"] != "ok" or row["detail"]["precision_kind"] in (None, "fp32"):
        return []
    alike = [other for other in rows if _is_fp32(other) and _are_alike(row, other)]
    if not alike:
        return []
    fp32 = max(alike, key=lambda other: len(_words(row) & _words(other)))
    ratio, told = fp32["latency_ms"] / row["latency_ms"], fp32["detail"]["imported"]
    if ratio >= LEAST_SPEEDUP:
        return []
    is_sure = told["declared"]["device"] or (told["gpu"] and row["detail"]["imported"]["gpu"])
    doubt = "" if is_sure else ", if both logs are of one device"
    evidence = f"It runs at {ratio:.2f}× the speed of the FP32 import {told['name']}{doubt}."
    return findings.with_advice(row, {"no_speedup": evidence})


def _is_fp32(row: Row) -> bool:
    is_declared = row["status"] == "ok" and row["detail"]["precision_kind"] == "fp32"
    return is_declared and "precision_not_applied" not in row["findings"]


def _are_alike(*pair: Row) -> bool:
    one, other = (row["detail"]["imported"] for row in pair)
    if any(one[key] != other[key] for key in ("declared", "timed_by")):
        return False
    batches, on_dla = {r["batch"] for r in pair}, {bool(r["detail"]["placement"]) for r in pair}
    if len(batches - {None}) > 1 or len(on_dla) > 1:
        return False
    model, device = one["declared"]["model"], one["declared"]["device"]
    gpus = {one["gpu"], other["gpu"]}
    same_network = model or (one["network"] and one["network"] == other["network"])
    return bool(same_network and (device or len(gpus - {None}) < 2))


def _words(row: Row) -> set[str]:
    return set(row["detail"]["imported"]["flags"] or ())
