"""Runs trtexec, which builds the engine."""

import os
import shlex
import shutil
import signal
import subprocess
import sys
from pathlib import Path
from typing import Any, Dict, List, Optional

from edgebench.backends.tensorrt.device import files
from edgebench.errors import Transient
from edgebench.tool_output import describe_exit

JETPACK_FOLDER = "/usr/src/tensorrt/bin"


def build(
    folder: Path, sent: str, arguments: List[str], plugins: List[str], program: Optional[str]
) -> Dict[str, Any]:
    """The `sent` files are linked in, so that the command also works in the artifact's folder."""
    command = [_locate(program), *arguments, *(f"--plugins={path}" for path in libraries(plugins))]
    line = " ".join(map(shlex.quote, command))
    (folder / files.COMMAND).write_text(line + "\n", encoding="utf-8")
    sources = list(Path(sent).iterdir())
    for file in sources:
        (folder / file.name).symlink_to(file)
    status = _run(command, folder)
    for file in sources:
        (folder / file.name).unlink()
    if status == -signal.SIGKILL:
        raise Transient(f"trtexec {describe_exit(status)}; lower `workspace_mb`")
    return {
        "fault": describe_exit(status) if status else None,
        "tf32_forbidden": os.environ.get("NVIDIA_TF32_OVERRIDE") == "0",
    }


def libraries(plugins: List[str]) -> List[str]:
    """trtexec would go on without one that is missing."""
    paths = [Path(plugin).expanduser() for plugin in plugins]
    for path in paths:
        if not path.is_file():
            raise Transient(f"the plugin {path.name} is not on the device")
    return [str(path) for path in paths]


def _locate(program: Optional[str]) -> str:
    if program:
        found = shutil.which(str(Path(program).expanduser()))
        cause = "the option `trtexec` names no program on the device"
    else:
        found = shutil.which("trtexec") or shutil.which("trtexec", path=JETPACK_FOLDER)
        cause = (
            f"the device has no trtexec on PATH or in {JETPACK_FOLDER}; install libnvinfer-bin, "
            "or give its path in the option `trtexec`"
        )
    if not found:
        raise Transient(cause)
    return os.path.abspath(found)  # noqa: PTH100 (a link must stay one)


def _run(command: List[str], folder: Path) -> int:
    # Warnings and errors go to the second stream.
    process = subprocess.Popen(
        command,
        cwd=str(folder),
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
    )
    with process, (folder / files.LOG).open("wb") as log:
        for line in process.stdout or ():
            log.write(line)
            sys.stderr.write(line.decode("utf-8", "replace"))
    return process.returncode
