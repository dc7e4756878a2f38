"""What a model's file and a folder of images tell about a config. Each guess adds to `told`."""

import json
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path
from typing import Any

from edgebench import WORKFLOW, paths
from edgebench.api.source import Source
from edgebench.engine import environments
from edgebench.engine.records import Record
from edgebench.errors import ConfigError, Failed
from edgebench.files import read_json
from edgebench.sources.registry import identify
from edgebench.study.config.loading import existing_path, name_of
from edgebench.study.tasks import task_of
from edgebench.tasks.registry import TASKS

Entry = dict[str, Any]

find_path = partial(existing_path, folders=[Path()])


def guess_model(text: str) -> tuple[str, Entry, list[str]]:
    """Its name, its entry, and what to tell. A model that cannot be read is refused."""
    name, entry = name_of(text), {"source": text}
    if text.lower().endswith(".cfg"):
        weights = Path(text).with_suffix(".weights")
        entry["weights"] = str(weights) if weights.is_file() else "random"
    source = identify(entry, find_path, "MODEL")
    try:
        if source.formats[0] == "onnx":
            read = _read(Path(str(source.files["file"])))
        else:
            read = _read_exported(name, entry, source)
    except Failed as error:
        if source.formats[0] == "onnx":
            raise ConfigError(f"{str(error).rstrip('.')}.") from None
        # It may only lack a setting, such as `shapes`.
        return name, entry, [f"The model could not be read yet: {error}"]
    if stated := read.get("preprocess"):
        entry |= {"decode": source.decode} if source.decode else {}
        values = "; ".join(f"{key} {value}" for key, value in stated.items())
        return name, entry, [*read["tensors"], f"The source states its preprocessing: {values}."]
    return name, entry | read["entry"], read["tensors"] + read["guesses"]


def _read_exported(name: str, entry: Entry, source: Source) -> Entry:
    print(f"Exporting {source.origin} to read it; the first time installs its toolchain.")
    with tempfile.TemporaryDirectory() as scratch:
        config, target = Path(scratch, "config.json"), paths.EXPORTED.format(model=name)
        config.write_text(json.dumps({"models": {name: entry}}))
        command = [sys.executable, "-m", "snakemake", target, "--snakefile", WORKFLOW / "Snakefile"]
        command += ["--directory", scratch, "--configfile", config]
        variables = environments.child_variables() | {"PWD": str(Path.cwd())}
        run = subprocess.run(list(map(str, command)), env=variables, capture_output=True, text=True)
        record = Record.find(Path(scratch, paths.record("export").format(model=name)))
        if record is None:
            raise Failed(run.stderr.strip().rpartition("\n")[2])
        if record.reason:
            raise Failed(record.reason.rpartition(" (")[0])  # its log is gone with the folder
        about = read_json(Path(scratch, paths.SOURCE.format(model=name), "source.json"))
        return _read(Path(scratch, target)) | {"preprocess": about["preprocess"]}


def _read(graph: Path) -> Entry:
    command = [environments.python("onnx"), "-m", "edgebench.study.cli.onnx_facts", str(graph)]
    command += [task.guess_model for task in TASKS.loadable().values() if task.guess_model]
    variables = environments.child_variables()
    run = subprocess.run(command, env=variables, capture_output=True, text=True)
    if run.returncode:
        raise Failed(run.stderr.strip().rpartition("\n")[2])
    return json.loads(run.stdout)


def guess_dataset(text: str, model: Entry, told: list[str]) -> Entry:
    task = task_of(model)
    if task.guess_dataset is None:
        return {"task": task.name, task.dataset_kinds[0]: text}
    return task.guess_dataset.load()(text, find_path, told)
