"""Copies the very code that was measured, under a name that needs no edgebench."""

import re
from collections.abc import Sequence
from pathlib import Path

from edgebench.engine.environments import as_imported
from edgebench.engine.fingerprints import code_of

PACKAGE = "inference"
RUN_SCRIPTS = Path(__file__).with_name("scripts")
OWN_NAME = re.compile(r"(?<![\w.])edgebench(?=\.[a-z_]| import )")


def write_library(folder: Path, runtime: str, modules: Sequence[str]) -> None:
    """A plug-in's package keeps its name, beside ours."""
    for file in code_of([runtime, *modules]):
        package, *rest = as_imported(file).parts
        copy = folder.joinpath(PACKAGE if package == "edgebench" else package, *rest)
        copy.parent.mkdir(parents=True, exist_ok=True)
        copy.write_text(renamed(file.read_text(encoding="utf-8")), encoding="utf-8")
    (folder / PACKAGE).mkdir(exist_ok=True)
    (folder / PACKAGE / "__init__.py").write_text('"""What run.py needs."""\n')
    chosen = f'"""The runtime of this artifact."""\n\nfrom {runtime} import Session\n'
    (folder / PACKAGE / "runtime.py").write_text(renamed(chosen))


def renamed(code: str) -> str:
    return OWN_NAME.sub(PACKAGE, code)
