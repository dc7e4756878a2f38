"""Runs an engine as work on a stream of the CUDA runtime's fake."""

# ruff: noqa: B905
import ctypes
import operator
import time
import traceback
import weakref

from ._board import BOARD, FOLDER, VERSION
from ._logger import log_error
from ._plan import elements
from ._types import Dims

CUDA = ctypes.CDLL(str(FOLDER / "lib/libcudart.so"))
CUDA.standInBytes.argtypes = ctypes.c_void_p, ctypes.c_size_t
CUDA.standInBytes.restype = ctypes.c_void_p
Kernel = ctypes.CFUNCTYPE(None, ctypes.c_void_p)
_kernels = {}  # a stream or a graph may call one at any time


class Scoped:
    __slots__ = ()

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        pass


class IOutputAllocator:
    def __init__(self):
        self._is_initialised = True


class IProfiler:
    def __init__(self):
        self._is_initialised = True


class Profiler(IProfiler):
    def report_layer_time(self, layer_name, ms):
        print(f"{layer_name}: {ms}ms")


class IExecutionContext(Scoped):
    __slots__ = (
        "__weakref__",
        "_addresses",
        "_allocators",
        "_engine",
        "_has_run",
        "_plan",
        "profiler",
    )
    all_binding_shapes_specified = True
    engine = property(lambda self: self._engine)

    def __init__(self, engine):
        self._engine, self._plan, self._addresses = engine, engine._plan, {}
        self._allocators, self._has_run, self.profiler = {}, False, None
        self._plan.start()

    def execute_v2(self, bindings):
        return self._enqueue(bindings, 0) and not CUDA.cudaStreamSynchronize(None)

    if VERSION < (10, 0):

        def execute_async_v2(self, bindings, stream_handle, input_consumed=None):
            # Before 8.2, NVIDIA's reference says that only the blocking call is profiled.
            return self._enqueue(bindings, stream_handle, is_profiled=VERSION >= (8, 2))

        def get_binding_shape(self, binding):
            return Dims(self._plan.tensors[binding]["shape"])

        def set_binding_shape(self, binding, shape):
            return self._set_shape(self._plan.tensors[binding], shape)

    if VERSION >= (8, 5):

        def execute_async_v3(self, stream_handle):
            addresses = [self._addresses.get(name, 0) for name in self._engine]
            return self._enqueue(addresses, stream_handle)

        def get_tensor_shape(self, name):
            return self._engine.get_tensor_shape(name)

        def set_input_shape(self, name, shape):
            return self._set_shape(self._engine._named(name), shape)

        def set_output_allocator(self, name, output_allocator):
            if not hasattr(output_allocator, "_is_initialised"):
                raise TypeError("IOutputAllocator.__init__() must be called")
            self._allocators[self._engine._named(name)["name"]] = output_allocator
            return True

        def set_tensor_address(self, name, memory):
            if name not in list(self._engine):
                return self._refuse(f"setTensorAddress given invalid tensor name: {name}")
            self._addresses[name] = operator.index(memory)
            return True

    def _set_shape(self, tensor, shape):
        fits = tensor["is_input"] and list(shape) == tensor["shape"]
        return fits or self._refuse(f"Static dimension mismatch for {tensor['name']}")

    def _enqueue(self, bindings, stream_handle, is_profiled=True):
        if self.profiler and not hasattr(self.profiler, "_is_initialised"):
            raise TypeError("IProfiler.__init__() must be called")
        addresses = tuple(map(operator.index, bindings))  # a c_void_p is a TypeError
        stream, capturing = ctypes.c_void_p(operator.index(stream_handle)), ctypes.c_int()
        given, selected = dict(zip(self._engine, addresses)), self._plan.selected
        if not all((self._allocators if it in selected else given).get(it) for it in self._engine):
            return self._refuse("Neither address or allocator is set for a tensor")
        if CUDA.cudaStreamIsCapturing(stream, ctypes.byref(capturing)):
            return self._refuse("Cuda Runtime (invalid resource handle)")
        # NVIDIA's guide asks for one run before a capture. That a DLA allows none is assumed.
        if capturing.value and (selected or self._plan.uses_dla or not self._has_run):
            CUDA.cudaStreamSynchronize(stream)  # which spoils the capture
            return self._refuse("Cuda Runtime (operation not permitted when stream is capturing)")
        self._has_run, key = True, (weakref.ref(self), addresses, is_profiled)
        if key not in _kernels:
            _kernels[key] = Kernel(lambda _: _compute(*key))
        if BOARD["enqueue_ms"]:
            time.sleep(BOARD["enqueue_ms"] / 1000)
        if selected:  # the CPU must wait to learn their shapes
            CUDA.cudaStreamSynchronize(stream)
            _compute(*key)
            return True
        return not CUDA.cudaLaunchHostFunc(stream, _kernels[key], None)

    def _refuse(self, message):
        log_error(self._engine._logger, f"3: {message}")
        return False


def _compute(reference, addresses, is_profiled):
    try:
        context, start = reference(), time.perf_counter()  # None, if a graph has outlived it
        plan, by_name = context._plan, dict(zip(context.engine, addresses))
        plan.compute(lambda tensor: _buffer(context, tensor, by_name[tensor["name"]]))
        each_ms = (time.perf_counter() - start) * 1000 / len(plan.layer_names)
        for name in plan.layer_names if context.profiler and is_profiled else []:
            context.profiler.report_layer_time(name, each_ms)
    except Exception:
        traceback.print_exc()
        CUDA.standInFault()


def _buffer(context, tensor, address):
    import numpy as np

    name, size = tensor["name"], elements(tensor) * np.dtype(tensor["type"]).itemsize
    if name in context._plan.selected:
        address = context._allocators[name].reallocate_output(name, address, size, 256)
        context._allocators[name].notify_shape(name, Dims(tensor["shape"]))
    found = CUDA.standInBytes(address, size)
    if not found:
        raise MemoryError(f"the GPU has no {size} bytes at {address:#x} for {name}")
    return np.frombuffer((ctypes.c_char * size).from_address(found), tensor["type"])
