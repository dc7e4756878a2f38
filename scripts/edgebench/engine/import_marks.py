"""Tells the tracer which listings of folders are only Python's, as it searches for a module."""

import os
import sys
from typing import Any

MARK = "/dev/null/the-next-listing-is-for-an-import"
SEARCHERS = ("importlib", "_frozen_importlib", "pkg_resources", "pkgutil")


def mark_listings() -> None:
    sys.addaudithook(_mark)


def _mark(event: str, arguments: Any) -> None:
    if event == "os.listdir" and sys._getframe(1).f_globals.get("__name__", "").startswith(
        SEARCHERS
    ):
        os.access(MARK, os.F_OK)
