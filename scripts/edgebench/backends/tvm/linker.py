"""Links TVM's object files for a device's architecture. Light enough to call before any build."""

import os
import platform
import re
import shutil
import struct
import subprocess
import tempfile
from dataclasses import dataclass
from pathlib import Path

from edgebench.api.backend import TargetFacts
from edgebench.backends.llvm import BASE_CPUS
from edgebench.errors import Failed

NATIVE_LINKERS = ("g++", "gcc", "clang++", "clang", "c++", "cc")
# Nothing of the host's C and C++ libraries goes in, so no board's glibc is too old. The few
# functions that the code calls, such as expf, come from the libraries of TVM's runtime.
OPTIONS = ("-shared", "-nostdlib", "-s")
# A call with no version gets glibc's oldest, which for these takes up to twice as long. Linking
# against stubs that only declare them asks for the fast ones. TVM's runtime needs 2.27 too.
LIBM = ("libm.so.6", "GLIBC_2.27", ("expf", "exp2f", "logf", "log2f", "powf"))
STUBS: dict[str, list[tuple[str, str, tuple[str, ...]]]] = {
    "x86_64": [LIBM, ("libc.so.6", "GLIBC_2.14", ("memcpy",))],
    "aarch64": [LIBM],
}
ELF_HEADER = struct.Struct("<4s12xHH20xQ10xHH2x")
ELF_MACHINES = {"x86_64": 62, "aarch64": 183}
SHARED_OBJECT = 3


@dataclass(frozen=True)
class Linker:
    program: str  # a compiler driver, or a linker itself
    arch: str

    def link(self, library: str, objects: list[str]) -> None:
        with tempfile.TemporaryDirectory() as folder:
            script = Path(folder, "stub.ld")
            for name, version, functions in STUBS[self.arch]:
                script.write_text(_declarations(version, functions))
                # The first object is there to tell the linker the architecture.
                self._run(f"{folder}/{name}", objects[0], str(script))
            stubs = [f"-l:{name}" for name, *_ in STUBS[self.arch]]
            self._run(library, *objects, f"-L{folder}", *stubs)
        if not _is_whole_library(Path(library), self.arch):
            raise self._failure("it reported success, but wrote no whole library for it")

    def _run(self, library: str, *inputs: str) -> None:
        command = [self.program, *self._own_options(), *OPTIONS, "-o", library, *inputs]
        result = subprocess.run(command, capture_output=True, errors="replace", check=False)
        if result.returncode:
            complaint = result.stderr.strip().partition("\n")[0] or f"status {result.returncode}"
            raise self._failure(complaint)

    def _failure(self, complaint: str) -> Failed:
        return Failed(
            f"{self.program} could not link for {self.arch} ({complaint}); "
            f"name another linker in ${_variable(self.arch)}"
        )

    def _own_options(self) -> list[str]:
        name = Path(self.program).name
        if re.search(r"(^|-)ld(\.|$)", name):
            return ["--eh-frame-hdr"]  # as a driver would, for the runtime's exceptions to pass
        if name.startswith("clang") and not _is_native(self.arch):
            return [f"--target={self.arch}-linux-gnu", "-fuse-ld=lld"]
        return []


def find_linker(arch: str) -> Linker | None:
    chosen = _chosen(arch)
    candidates = [os.environ[chosen]] if chosen else _usual_linkers(arch)
    program = next(filter(None, map(shutil.which, candidates)), None)
    return Linker(program, arch) if program else None


def require_linker(arch: str) -> Linker:
    if linker := find_linker(arch):
        return linker
    raise Failed(_missing(arch))


def missing_linker(facts: TargetFacts) -> str | None:
    """None too for an architecture that is unsupported with any linker."""
    arch = facts["arch"]
    return _missing(arch) if arch in BASE_CPUS and not find_linker(arch) else None


def _is_whole_library(file: Path, arch: str) -> bool:
    """By its ELF header, which tells where the table of sections, and so the file, ends."""
    size = file.stat().st_size if file.is_file() else 0
    if size < ELF_HEADER.size:
        return False
    with file.open("rb") as content:
        magic, kind, machine, table, entry, count = ELF_HEADER.unpack(content.read(ELF_HEADER.size))
    is_right = (magic, kind, machine) == (b"\x7fELF", SHARED_OBJECT, ELF_MACHINES[arch])
    return is_right and table + entry * count <= size


def _declarations(version: str, functions: tuple[str, ...]) -> str:
    """A linker script that exports these names, and nothing else."""
    defined = "".join(f"{name} = ADDR(.text);\n" for name in functions)
    return f"{defined}VERSION {{ {version} {{ global: {'; '.join(functions)}; local: *; }}; }}\n"


def _missing(arch: str) -> str:
    if _is_native(arch):
        needed, package, variable = "g++ or clang++ as its linker", "g++", "CXX"
    else:
        package = f"binutils-{arch.replace('_', '-')}-linux-gnu"
        needed, variable = f"a linker for {arch}", _variable(arch)
    if chosen := _chosen(arch):
        return (
            f"TVM needs {needed}, but ${chosen} names {os.environ[chosen]}, which was not found: "
            f"correct it, or unset it and install one (`apt install {package}`)"
        )
    return (
        f"TVM needs {needed}, but none is on $PATH: "
        f"install one (`apt install {package}`) or point ${variable} at it"
    )


def _usual_linkers(arch: str) -> list[str]:
    any_host = [*(f"{arch}-linux-gnu-{tool}" for tool in ("ld", "gcc", "g++")), "ld.lld"]
    return [*NATIVE_LINKERS, *any_host] if _is_native(arch) else any_host


def _chosen(arch: str) -> str | None:
    """The variable in which the user names a linker, if any."""
    variables = [_variable(arch), *(["CXX", "CC"] if _is_native(arch) else [])]
    return next(filter(os.environ.get, variables), None)


def _variable(arch: str) -> str:
    return f"EDGEBENCH_LINKER_{arch.upper()}"


def _is_native(arch: str) -> bool:
    return arch == platform.machine()
