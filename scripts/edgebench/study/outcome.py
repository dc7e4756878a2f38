"""What the terminal shows after the default target, and the exit status that tells how it went."""

from collections import Counter
from pathlib import Path
from typing import Any

from edgebench import paths
from edgebench.engine.records import Record
from edgebench.engine.terminal import stop
from edgebench.files import read_json
from edgebench.study.spec import Study


def previews(study: Study, is_run: bool) -> list[str]:
    """One that failed has no picture: its record stands for it, and Snakemake's report has none."""
    wanted = []
    for model in dict.fromkeys(each.model for each in study.variants):
        path = paths.record("preview").format(model=model)
        if (record := Record.find(path)) is None or record.ok:
            wanted.append(paths.PREVIEW.format(model=model))
        elif is_run:
            wanted.append(path)
    return wanted


def conclude(study: Study) -> None:
    rows, imports = _show_summary() if study.has_summary else (Counter[str](), Counter[str]())
    points = sum(map(_show_sweep, study.sweeps), Counter[str]())
    if rows and not rows["ok"]:
        stop("no variant could be measured.", 1)
    if imports and not (rows or imports["ok"]):
        stop("no log could be read.", 1)
    if not (study.has_summary or points["ok"]):
        stop("no point could be measured; sweep.csv has the reasons.", 1)
    every = rows + imports + points
    if study.strict and every["failed"]:
        stop(f"strict is set, and {every['failed']} of {every.total()} rows failed.", 1)


def _show_summary() -> tuple[Counter[str], Counter[str]]:
    """Gives the statuses of the variants, and of the imports."""
    print("\n" + Path(paths.SUMMARY_TEXT).read_text(encoding="utf-8"))
    for report in (paths.SUMMARY_PDF, paths.SUMMARY_HTML):
        print(f"Report: {Path(report).absolute()}", flush=True)
    summary = read_json(Path(paths.SUMMARY_JSON))
    return _statuses(summary["rows"]), _statuses(summary["imports"])


def _show_sweep(name: str) -> Counter[str]:
    counts = _statuses(read_json(Path(paths.SWEEP_JSON.format(sweep=name)))["rows"])
    told = ", ".join(f"{count} {status}" for status, count in counts.most_common())
    pdf = Path(paths.SWEEP_PDF.format(sweep=name)).absolute()
    print(f"Sweep {name} ({told}): {pdf}", flush=True)
    return counts


def _statuses(rows: list[dict[str, Any]]) -> Counter[str]:
    return Counter(row["status"] for row in rows)
