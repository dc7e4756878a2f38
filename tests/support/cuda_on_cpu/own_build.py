"""A fake for a build of TVM with NVIDIA's libraries. What TVM hands them runs on the CPU."""

import json
import sys
import sysconfig
import venv
from functools import partial
from pathlib import Path

import tvm_ffi

ENGINE_OPTIONS = "relax.ext.tensorrt.options"


def python_with(folder, *libs):
    """An interpreter whose TVM has these. It keeps their code, and the engines' options, there."""
    venv.create(folder, symlinks=True)
    (packages,) = folder.glob("lib/*/site-packages")
    load = f"import runpy; runpy.run_path({__file__!r})['install']({str(folder)!r}, {libs!r})"
    (packages / "own_build.pth").write_text(f"{sysconfig.get_path('purelib')}\n{load}\n")
    return folder / "bin/python"


def install(folder, libs):
    register = partial(tvm_ffi.register_global_func, override=True)
    for name in libs:
        register(f"relax.ext.{name}", partial(_generate, Path(folder), name))
        register(f"ffi.Module.load_from_bytes.{name}_json", lambda: None)
    register("relax.is_tensorrt_runtime_enabled", lambda: "tensorrt" in libs)
    for file in Path(folder).glob("*.calls"):
        for symbol, inputs in json.loads(file.read_text()).items():
            register(symbol, partial(_call, file.with_suffix(".so"), symbol, inputs))
    if "tensorrt" in libs:
        sys.meta_path.insert(0, _KnowsEngineOptions(Path(folder)))


class _KnowsEngineOptions:
    """Only C++ can declare an option, so this takes it out before TVM looks."""

    def __init__(self, folder):
        self._folder = folder

    def find_spec(self, name, *_):
        if name == "tvm.relax":
            context = sys.modules["tvm.ir.transform"].PassContext
            usual = context.__init__

            def start(this, *arguments, config=None, **more):
                if config and ENGINE_OPTIONS in config:
                    (self._folder / "engines").write_text(json.dumps(config.pop(ENGINE_OPTIONS)))
                usual(this, *arguments, config=config, **more)

            context.__init__ = start


def _generate(folder, library, functions, *_):
    import tvm
    from tvm import relax

    named = {str(each.attrs["global_symbol"]): each.without_attr("Codegen") for each in functions}
    if library == "cudnn":
        for function in functions:
            relax.analysis.post_order_visit(function, _check_as_cudnn)
    module = relax.transform.LambdaLift()(tvm.IRModule(named))
    relax.build(module, "llvm").export_library(str(folder / f"{library}.so"))
    inputs = {symbol: len(function.params) for symbol, function in named.items()}
    (folder / f"{library}.calls").write_text(json.dumps(inputs))
    return []


def _check_as_cudnn(node):
    """What TVM's calls to cuDNN take for granted."""
    name = getattr(getattr(node, "op", None), "name", None)
    if name == "relax.nn.conv2d":
        top, left, bottom, right = node.attrs.padding
        assert (top, left) == (bottom, right)
        assert str(node.attrs.out_dtype) in ("float16", "float32")
    if name == "relax.add":
        assert sum(int(extent) > 1 for extent in node.args[1].ty.shape.values) <= 1, "not a bias"


def _call(library, symbol, inputs, *tensors):
    function = tvm_ffi.get_global_func
    machine = tvm_ffi.load_module(str(library))["vm_load_executable"]()
    machine["vm_initialization"](1, 0, 2)
    arguments = []
    for tensor in tensors[:inputs]:
        shape, host = tvm_ffi.Shape(tensor.shape), tvm_ffi.device("cpu")
        arguments.append(
            function("runtime.TVMTensorAllocWithScope")(shape, tensor.dtype, host, None)
        )
        function("runtime.TVMTensorCopyFromTo")(tensor, arguments[-1])
    results = machine[symbol](*arguments)
    outputs = tensors[inputs:]
    for result, output in zip([results] if len(outputs) == 1 else results, outputs, strict=True):
        function("runtime.TVMTensorCopyFromTo")(result, output)
