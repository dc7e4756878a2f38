"""Starts a session on a board from sources held in memory, so that nothing need be there yet."""

import ast
import binascii
import importlib
import importlib.util
import os
import sys
import zlib
from importlib.abc import MetaPathFinder, SourceLoader
from typing import Any, Dict

# What a login script prints comes before this line.
GREETING = b"edgebench session\n"


class Sources(MetaPathFinder, SourceLoader):  # type: ignore[misc]
    def __init__(self, files: Dict[str, bytes]) -> None:
        self._files = files

    def find_spec(self, name: str, path: Any, target: Any = None) -> Any:
        if self.get_filename(name) not in self._files:
            return None
        return importlib.util.spec_from_loader(name, self)

    def get_filename(self, name: str) -> str:
        stem = name.replace(".", "/")
        return stem + ".py" if stem + ".py" in self._files else stem + "/__init__.py"

    def get_data(self, path: str) -> bytes:
        return self._files[path]


def boot(packed: bytes) -> None:
    files = ast.literal_eval(zlib.decompress(binascii.a2b_base64(packed)).decode())
    sys.meta_path.insert(0, Sources(files))
    os.write(1, GREETING)
    importlib.import_module("edgebench.agent.session").main()
