"""A loaded engine, behind either of TensorRT's two ways to name its tensors."""

import ctypes
import os
import shlex
import shutil
import signal
import subprocess
import sys
from pathlib import Path
from typing import Any, Callable, Dict, List, NamedTuple, Optional, Tuple

import tensorrt as trt

from edgebench.backends.tensorrt.device import files
from edgebench.errors import Failed, Transient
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


# TensorRT's own `nptype` needs `np.bool`, which many versions of numpy lack.
DTYPES = {
    "FLOAT": "float32",
    "HALF": "float16",
    "BOOL": "bool",
    "INT8": "int8",
    "UINT8": "uint8",
    "INT32": "int32",
    "INT64": "int64",
}
LOGGER = trt.Logger(trt.Logger.WARNING)  # TensorRT keeps the first one for good

Port = NamedTuple(
    "Port", [("name", str), ("is_input", bool), ("dtype", str), ("shape", Tuple[int, ...])]
)


class Engine:
    def __init__(self, file: Path, plugins: List[str], dla_core: Optional[int]) -> None:
        trt.init_libnvinfer_plugins(LOGGER, "")
        self._plugins = [ctypes.CDLL(path, ctypes.RTLD_GLOBAL) for path in libraries(plugins)]
        self._runtime = trt.Runtime(LOGGER)
        if dla_core is not None:
            _choose_core(self._runtime, dla_core)
        self._engine = self._runtime.deserialize_cuda_engine(file.read_bytes())
        if self._engine is None:
            raise Failed("TensorRT refused the engine; the log has its reason")
        self.context = self._engine.create_execution_context()
        if self.context is None:
            raise Transient("TensorRT found no memory to run the engine in")
        self._by_name = hasattr(self._engine, "num_io_tensors")  # from 8.5
        count = self._engine.num_io_tensors if self._by_name else self._engine.num_bindings
        self.ports = [self._port(index) for index in range(count)]

    def bind(self, addresses: Dict[str, int]) -> None:
        if self._by_name:
            for name, address in addresses.items():
                self.context.set_tensor_address(name, address)
        else:
            self._bindings = [addresses[port.name] for port in self.ports]

    def enqueue(self, stream: int) -> None:
        if self._by_name:
            accepted = self.context.execute_async_v3(stream)
        else:
            accepted = self.context.execute_async_v2(self._bindings, stream)
        if not accepted:
            raise Failed("TensorRT could not run the engine; the log has its reason")

    def execute(self, stream: int, wait: Callable[[], None]) -> None:
        """Blocks. Old versions report to a profiler only from their blocking call."""
        if self._by_name:
            self.enqueue(stream)
            wait()
        elif not self.context.execute_v2(self._bindings):
            raise Failed("TensorRT could not run the engine; the log has its reason")

    def _port(self, index: int) -> Port:
        engine = self._engine
        if self._by_name:
            name = engine.get_tensor_name(index)
            is_input = engine.get_tensor_mode(name) == trt.TensorIOMode.INPUT
            dtype, shape = engine.get_tensor_dtype(name), engine.get_tensor_shape(name)
        else:
            name, is_input = engine.get_binding_name(index), engine.binding_is_input(index)
            dtype, shape = engine.get_binding_dtype(index), engine.get_binding_shape(index)
        for member, known in DTYPES.items():
            if hasattr(trt.DataType, member) and dtype == getattr(trt.DataType, member):
                return Port(name, is_input, known, tuple(shape))
        raise Failed(f"the engine's tensor {name!r} is of {dtype}, which numpy lacks")


def _choose_core(runtime: Any, core: int) -> None:
    """An engine does not remember the core that it was built for."""
    if hasattr(runtime, "DLA_core"):
        runtime.DLA_core = core
    elif core != 0:
        raise Failed(f"TensorRT {trt.__version__}'s Python API can only use DLA core 0")
