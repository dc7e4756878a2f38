"""`edgebench init`, and the commented config.yaml that it writes."""

import json
import math
import os
import sys
import textwrap
from pathlib import Path
from string import Template
from typing import Any

import yaml

from edgebench import WORKFLOW
from edgebench.study.cli.guesses import guess_dataset, guess_model
from edgebench.study.config.backends import whole_schema

SCHEMA_FILE = "config.schema.json"
TEMPLATE = Path(__file__).with_name("templates") / "config.yaml"
DATASET = "photos"
NO_DATASET = """\
# datasets:                        # without one there is speed, but no quality
#   photos:
#     images: data/val             # class-named folders, or any tree with `labels`
#     labels: data/val/labels.csv  # file,label
"""
UNKNOWN_VALUES = """\
# A pixel becomes (value / scale - mean) / std, which no file tells. For most ImageNet networks:
# resize: center_crop
# scale: 255
# mean: [0.485, 0.456, 0.406]
# std: [0.229, 0.224, 0.225]
"""

Entry = dict[str, Any]


def config_text(name: str, model: Entry, dataset: Entry, told: list[str]) -> str:
    model = model | ({"dataset": DATASET} if dataset else {})
    preprocess = model.pop("preprocess", None)
    entry = "".join(map(_comment, told)) + _lines(model)
    if preprocess:
        hint = "" if "resize" in preprocess else UNKNOWN_VALUES
        entry += "preprocess:\n" + _indented(_lines(preprocess) + hint)
    datasets = f"datasets:\n  {DATASET}:\n{_indented(_lines(dataset), 4)}"
    return Template(TEMPLATE.read_text(encoding="utf-8")).substitute(
        schema=SCHEMA_FILE,
        datasets=(datasets if dataset else NO_DATASET).rstrip(),
        model=_indented(f"{_inline(name)}:\n{_indented(entry)}").rstrip(),
    )


def _lines(entry: Entry) -> str:
    return "".join(f"{key}: {_inline(value)}\n" for key, value in entry.items())


def _inline(value: Any) -> str:
    dumped = yaml.safe_dump([value], default_flow_style=True, width=math.inf, allow_unicode=True)
    return dumped.strip()[1:-1]


def _comment(sentence: str) -> str:
    printable = "".join(each if each.isprintable() else " " for each in sentence)
    return "".join(f"# {line}\n" for line in textwrap.wrap(printable, 94))


def _indented(text: str, depth: int = 2) -> str:
    return textwrap.indent(text, " " * depth)


TEMPLATES = Path(__file__).with_name("templates")
CONFIG, PROFILE = "config.yaml", "profiles/default/config.yaml"
EXAMPLE = {"source": "hf://timm/resnet18.a1_in1k"}, {"example": "photos"}


def init(folder: Path, source: str | None, images: str | None) -> None:
    """A file that is there stays as it is."""
    name, model, dataset, told = "resnet18", *EXAMPLE, list[str]()
    if source and not os.path.lexists(folder / CONFIG):
        name, model, told = guess_model(source)
        dataset = guess_dataset(images, model, told) if images else {}
    contents = {
        CONFIG: config_text(name, model, dataset, told),
        SCHEMA_FILE: json.dumps(whole_schema(), indent=1) + "\n",
        "Snakefile": (TEMPLATES / "Snakefile").read_text(encoding="utf-8"),
        PROFILE: (WORKFLOW / PROFILE).read_text(encoding="utf-8"),
    }
    kept = [path for path, text in contents.items() if not _create(folder / path, text)]
    for path in contents:
        print(f"{'kept ' if path in kept else 'wrote'}  {path}")
    if source and CONFIG in kept:
        print(f"edgebench: {CONFIG} was there, so {source} is not in it.", file=sys.stderr)
    if "Snakefile" in kept and b"edgebench" not in (folder / "Snakefile").read_bytes():
        print(f"\nAdd this to your Snakefile:\n\n{contents['Snakefile']}")
    print("\n".join(["", *told, f"Check {CONFIG}, and then run: snakemake"]))


def _create(file: Path, text: str) -> bool:
    file.parent.mkdir(parents=True, exist_ok=True)
    try:
        with file.open("x", encoding="utf-8") as new:
            new.write(text)
    except FileExistsError:
        return False
    return True
