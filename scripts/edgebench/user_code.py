"""Python files of the user's, named as file.py:name."""

import os
import runpy
import sys
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Callable, Iterator, Optional

from edgebench.errors import Failed


def load_name(file: Path, name: str) -> Any:
    """Runs the file, which may import the modules beside it."""
    sys.dont_write_bytecode = True  # leave no __pycache__ among the user's files
    sys.path.append(str(file.parent))
    defined = runpy.run_path(str(file))
    if name not in defined:
        raise Failed(f"{file} defines no {name}")
    return defined[name]


def load_function(file: Path, name: str) -> Callable[..., Any]:
    function = load_name(file, name)
    if not callable(function):
        raise Failed(f"{file}:{name} is not a function")
    return function


@contextmanager
def working_in(folder: Optional[str]) -> Iterator[None]:
    """Away from the study, a function's relative paths must lead to the copies of its files."""
    before = Path.cwd()
    os.chdir(folder or before)
    try:
        yield
    finally:
        os.chdir(before)
