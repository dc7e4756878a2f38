"""Copies the very code that was measured, under a name that needs no edgebench."""

import re
from collections.abc import Sequence
from pathlib import Path

from edgebench.engine.environments import SCRIPTS
from edgebench.engine.fingerprints import files_of, with_imports

PACKAGE = "inference"
RUN_SCRIPTS = Path(__file__).with_name("scripts")
OWN_NAME = re.compile(r"\bedgebench(?=\.[a-z_]| import )")


def write_library(folder: Path, runtime: str, modules: Sequence[str]) -> None:
    roots = (file for module in (runtime, *modules) for file in files_of(module, SCRIPTS))
    for file in with_imports(roots, SCRIPTS):
        copy = folder / PACKAGE / file.relative_to(SCRIPTS / "edgebench")
        copy.parent.mkdir(parents=True, exist_ok=True)
        copy.write_text(_renamed(file.read_text(encoding="utf-8")), encoding="utf-8")
    (folder / PACKAGE / "__init__.py").write_text('"""What run.py needs."""\n')
    chosen = f'"""The runtime of this artifact."""\n\nfrom {runtime} import Session\n'
    (folder / PACKAGE / "runtime.py").write_text(_renamed(chosen))


def _renamed(code: str) -> str:
    return OWN_NAME.sub(PACKAGE, code)
