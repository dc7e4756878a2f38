"""`edgebench init`."""

import json
import os
import sys
from pathlib import Path

from edgebench import WORKFLOW
from edgebench.command.config_text import SCHEMA_FILE, config_text
from edgebench.command.dataset_guesses import guess_dataset
from edgebench.command.guesses import guess_model
from edgebench.study.backends import whole_schema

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
