"""Compiles an ONNX graph into a module for the device's CPU, weights included."""

import re
import signal
import subprocess
import tempfile
from pathlib import Path

from iree.compiler.tools.binaries import find_tool

from edgebench.api.backend import BuildRequest, BuildResult, TargetFacts
from edgebench.backends.iree.dispatches import read_dispatches
from edgebench.backends.iree.importer import import_graph
from edgebench.backends.iree.record import DISPATCHES
from edgebench.backends.iree.runtime import MODULE, SIGNATURE
from edgebench.backends.llvm import target_of
from edgebench.errors import Failed, Transient, Unsupported
from edgebench.files import write_json
from edgebench.threads import job_threads
from edgebench.tool_output import describe_exit

# What IREE's guides advise for a CPU.
FOR_SPEED = (
    "--iree-opt-level=O2",
    "--iree-opt-data-tiling",
    # Only matrix products have packed layouts and microkernels.
    "--iree-global-opt-use-im2col-for-convs",
)
STACK_BYTES = 65_536  # half of a worker's stack; the default quarter is too little for YOLOX
NOT_LOWERED = re.compile(r"failed to legalize operation '(torch\.[\w.]+)'")
ONNX_OPERATOR = re.compile(r'name = "onnx\.([\w.]+)"')
ERROR = re.compile(r'error: (?:loc\([^"\n]*"(.*?)".*?\): )?(.*)')
LONGEST_LOG = 20_000  # a diagnostic may print a whole function


def build(request: BuildRequest) -> BuildResult:
    flags = _flags_for(request.facts)
    with tempfile.TemporaryDirectory(dir=request.folder) as scratch:
        imported, scheduled = Path(scratch, "imported.mlirbc"), Path(scratch, "scheduled.mlirbc")
        signature = import_graph(request.graph, imported)
        # It pauses where the dispatches are final, and still hold their arithmetic and origins.
        _compile(imported, scheduled, *flags, "--compile-to=stream", "--emit-mlir-bytecode")
        _compile(scheduled, request.folder / MODULE, *flags, "--compile-from=stream")
        write_json(request.folder / DISPATCHES, read_dispatches(scheduled, request.facts["isa"]))
    write_json(request.folder / SIGNATURE, signature | {"flags": flags})
    return BuildResult(records=[DISPATCHES])


def _flags_for(facts: TargetFacts) -> list[str]:
    triple, cpu, features = target_of(facts["arch"], facts["isa"], facts["cpu"])
    if "+avx512bw" in features:  # which implies it; IREE's AVX-512 microkernels ask for it
        features.append("+avx512cd")
    return [
        "--iree-hal-target-device=local",
        "--iree-hal-local-target-device-backends=llvm-cpu",
        f"--iree-llvmcpu-target-triple={triple}",
        f"--iree-llvmcpu-target-cpu={cpu}",
        f"--iree-llvmcpu-target-cpu-features={','.join(features)}",
        f"--iree-llvmcpu-stack-allocation-limit={STACK_BYTES}",
        *FOR_SPEED,
    ]


def _compile(source: Path, result: Path, *flags: str) -> None:
    command = [find_tool("iree-compile"), str(source), "-o", str(result), *flags]
    if job_threads() == 1:  # it takes all of the cores, or one
        command.append("--mlir-disable-threading")
    ended = subprocess.run(command, stderr=subprocess.PIPE, errors="replace", check=False)
    print(ended.stderr[:LONGEST_LOG], end="")
    if ended.returncode:
        raise _failure_of(ended.returncode, ended.stderr)


def _failure_of(status: int, printed: str) -> Failed:
    if status == -signal.SIGKILL:
        return Transient(f"IREE's compiler {describe_exit(status)}")
    error = ERROR.search(printed)
    if not error:
        return Failed(f"IREE's compiler {describe_exit(status)}")
    node, cause = error.groups()
    where = f" at the node {node}" if node else ""
    if refused := NOT_LOWERED.search(cause):
        operator = ONNX_OPERATOR.search(cause) or refused
        return Unsupported(f"IREE cannot convert the {operator[1]}{where}")
    return (Unsupported if node else Failed)(f"IREE's compiler stopped{where}: {cause}")
