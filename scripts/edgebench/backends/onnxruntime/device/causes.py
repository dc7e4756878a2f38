"""Why a provider failed, out of all that ONNX Runtime says about it."""

import io
import os
import re
import sys
import tempfile
from contextlib import redirect_stdout, suppress
from typing import Callable

from edgebench.tool_output import ANSI_ESCAPE

STANDARD_ERROR = 2
# The most telling first. What comes before each is a source file and a C++ signature.
CAUSES = (
    r"Failed to load library \S.*? with error: (.*)",
    r'(Unknown provider option: ".*?"|Invalid TensorRT EP option: \S+)',
    r"(Failed to parse provider option .*|The value for the key .*)",
    r"((?:CUDA|CUDNN|CUBLAS) failure \d+: .*?) ; GPU=",
    r"Load model from .*? failed:(?:\S+:\d+ [^(]*\(.*?\) )?(.*)",
    r"\[ONNXRuntimeError\] : \d+ : \w+ : (.*)",
    r"EP Error (.*)",
    r"(Failed to create \w+Provider\b.*?)(?: Please|$)",
)
REMEDIES = {
    "shared object file|symbol|TensorRT libraries": (
        "install the CUDA, cuDNN and TensorRT that this build needs, where the loader finds them"
    ),
    "provider option|EP option|value for the key": "correct `provider_options` for this version",
    "CUDA failure (35|100|209)": "install the build that fits this GPU and its driver",
}


def printed_by(action: Callable[[], object]) -> str:
    """What Python prints, and what the library logs."""
    printed = io.StringIO()
    with tempfile.TemporaryFile() as logged:
        kept = os.dup(STANDARD_ERROR)
        sys.stderr.flush()
        os.dup2(logged.fileno(), STANDARD_ERROR)
        try:
            with redirect_stdout(printed), suppress(Exception):
                action()
        finally:
            os.dup2(kept, STANDARD_ERROR)
            os.close(kept)
        logged.seek(0)
        return logged.read().decode(errors="replace") + printed.getvalue()


def find(said: str) -> str:
    said = ANSI_ESCAPE.sub("", said).strip()
    for pattern in CAUSES:
        match = re.search(pattern, said, re.M)
        if match:
            return match.group(1).strip().rstrip(".")
    return said.rpartition("\n")[2] or "it gives no cause"


def remedy(cause: str) -> str:
    """To append to the cause; empty where none is known."""
    return next((f"; {fix}" for pattern, fix in REMEDIES.items() if re.search(pattern, cause)), "")


def is_transient(cause: str) -> bool:
    return bool(re.search("out of memory|ALLOC_FAILED|Failed to allocate memory", cause))
