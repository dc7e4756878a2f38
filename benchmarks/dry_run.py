"""A dry run of 1,008 variants: on an empty results folder, for a cluster, and on a finished one.

python benchmarks/dry_run.py FOLDER
"""

import os
import subprocess
import sys
import time
from pathlib import Path

import yaml

from common import PROJECT, Targets

MODELS, DEVICES = 28, 4
BACKENDS, PRECISIONS = ["onnxruntime", "litert", "tvm"], ["fp32", "fp16", "int8"]
VARIANTS = MODELS * DEVICES * len(BACKENDS) * len(PRECISIONS)
LIMIT_S = 20
# Writes each job's record in place of its request. --touch would pause after each of 4,000 jobs.
PRETENDING_SNAKEMAKE = """
import pathlib, time, snakemake.cli
from edgebench.engine.records import Record
from edgebench.engine import snakemake as engine

def pretend(job, call):
    for name, output in call.outputs.items():
        path = pathlib.Path(output)
        (path if name in call.folders else path.parent).mkdir(parents=True, exist_ok=True)
        path.touch()
    optional = list(map(str, call.optional))
    record = Record(optional=optional, job=job.digest, inputs=call.inputs_digest(job))
    record.write(pathlib.Path(call.record))

engine.leave_request, time.sleep = pretend, lambda _: None
engine.Supervisor.tidy = lambda _: None
snakemake.cli.main()
"""


def write_study(folder: Path) -> None:
    """A dry run opens neither models nor images."""
    (folder / "images/class").mkdir(parents=True)
    for number in range(1000):
        (folder / f"images/class/{number}.png").touch()
    models = {f"m{n}": {"source": f"m{n}.onnx", "dataset": "data"} for n in range(MODELS)}
    for model in models.values():
        (folder / model["source"]).touch()
    study = {
        "datasets": {"data": {"images": "images"}},
        "models": models,
        "backends": BACKENDS,
        "precisions": PRECISIONS,
        "devices": {f"d{threads}": {"threads": threads} for threads in range(1, DEVICES + 1)},
    }
    (folder / "config.yaml").write_text(yaml.safe_dump(study))


def finish(folder: Path) -> None:
    """Empty files with their records: a dry run looks at nothing else."""
    command = [sys.executable, "-c", PRETENDING_SNAKEMAKE, "-s", str(PROJECT / "Snakefile")]
    variables = os.environ | {"PYTHONPATH": str(PROJECT / "scripts")}
    command += ["--touch", "--forceall", "--no-hooks"]
    subprocess.run(command, cwd=folder, env=variables, check=True, capture_output=True)


def dry_run(targets: Targets, what: str, folder: Path, rows: int, *arguments: str) -> None:
    before, start = os.times(), time.monotonic()
    command = [str(PROJECT / "run"), "--dry-run", *arguments]
    plan = subprocess.check_output(command, cwd=folder, stderr=subprocess.STDOUT, text=True)
    seconds, cpu_seconds = time.monotonic() - start, sum(os.times()[2:4]) - sum(before[2:4])
    planned = plan.count("rule evaluate:")
    measured = f"{seconds:.1f} s ({cpu_seconds:.1f} s of CPU), {planned} rows to do"
    met = seconds < LIMIT_S and planned == rows
    targets.check(what, measured, f"< {LIMIT_S} s, {rows} rows", met)


def main(folder: Path) -> None:
    write_study(folder)
    targets = Targets()
    dry_run(targets, "empty", folder, VARIANTS)
    dry_run(targets, "empty, for SLURM", folder, VARIANTS, "--workflow-profile", "slurm")
    finish(folder)
    dry_run(targets, "finished", folder, 0)
    targets.exit()


if __name__ == "__main__":
    main(Path(sys.argv[1]).absolute())
