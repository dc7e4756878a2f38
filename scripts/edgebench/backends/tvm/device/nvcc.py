"""Compiles CUDA source to a GPU's machine code, on the host or on the device."""

import shutil
import subprocess
import tempfile
from pathlib import Path
from typing import Optional

from edgebench.errors import Failed

USUAL_NVCC = "/usr/local/cuda/bin/nvcc"  # a Jetson has it there, and not on $PATH
SOURCE = "kernels.cu"
CUBIN = "kernels.cubin"


def find_nvcc(named: Optional[str]) -> Optional[str]:
    if named:
        return shutil.which(str(Path(named).expanduser()))
    return shutil.which("nvcc") or shutil.which(USUAL_NVCC)


def compile_cubin(folder: Path, source: str, sm: int, nvcc: Optional[str]) -> None:
    """A cubin and no PTX, so that the driver has nothing to compile while the model loads."""
    program = find_nvcc(nvcc)
    if not program:
        raise Failed(f"{nvcc or USUAL_NVCC} was not found; name nvcc in `device_nvcc`")
    with tempfile.TemporaryDirectory() as scratch:
        file = Path(scratch, SOURCE)
        file.write_text(source)
        command = [program, "--cubin", f"-arch=sm_{sm}", "-o", str(folder / CUBIN), str(file)]
        result = subprocess.run(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT)
    if result.returncode:
        printed = result.stdout.decode(errors="replace")
        print(printed)
        causes = [line for line in printed.splitlines() if "error" in line or "fatal" in line]
        cause = causes[0].strip() if causes else f"status {result.returncode}"
        raise Failed(f"{program} could not compile the kernels for sm_{sm} ({cause})")
