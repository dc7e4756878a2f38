"""A plugin counts in a process that has loaded its library."""

import ctypes
import os
import re
from pathlib import Path

from ._board import VERSION

# The operators that the ONNX parser leaves to NVIDIA's own plugins.
STANDARD = {"InstanceNormalization"} if VERSION < (10, 0) else set()
STANDARD |= {"NonMaxSuppression"} if VERSION < (8, 5) else {"RoiAlign"}
_registered = set()


def init_libnvinfer_plugins(logger, namespace):
    _registered.update(STANDARD)
    return True


def find_plugin(operator):
    """The ONNX operator that the plugin computes, or None."""
    if operator in _registered:
        return operator
    for file in set(re.findall(r" r-xp .*? (/.*)", Path("/proc/self/maps").read_text())):
        try:
            library = ctypes.CDLL(file, os.RTLD_NOLOAD)
            return ctypes.c_char_p.in_dll(library, f"fake_plugin_{operator}").value.decode()
        except (OSError, ValueError):
            continue
    return None
