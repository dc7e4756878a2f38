"""A made-up installation of TI's tools, and a made-up board that they compile for."""

import json
import sys
import sysconfig
from pathlib import Path

from edgebench.engine import environments
from support.boards import Board

TESTS = Path(__file__).parents[2]
NETWORK_VERSIONS = {"9.2": 0x20240401, "10.0": 0x20240719, "10.1": 0x20241120}
DEVICE_IDS = {"AM62A": 4, "AM67A": 4, "AM68PA": 0}
# The real package's code runs under its own name, and is then changed.
ONNXRUNTIME = """\
__path__ = [{real!r}]
__file__ = __path__[0] + "/__init__.py"
exec(compile(open(__file__).read(), __file__, "exec"))
from support.ti.onnx_runtime import install
install(globals())
"""


class TiPython:
    """A virtual environment with TI's two runtimes. `state` is what `support.ti.state` gives."""

    def __init__(self, folder, with_tflite=False, **state):
        self.folder, self.python = folder, folder / "bin/python"
        self.python.parent.mkdir(parents=True)
        self.python.symlink_to(base := Path(sys.executable).resolve())
        (folder / "pyvenv.cfg").write_text(f"home = {base.parent}\n")
        here = Path(sysconfig.get_path("purelib"))
        packages = folder / here.relative_to(sys.prefix)
        paths = [TESTS, here]
        files = {
            "onnxruntime/__init__.py": ONNXRUNTIME.format(real=str(here / "onnxruntime")),
            "onnxruntime_tidl-1.15.0.dist-info/METADATA": "Version: 1.15.0\n",
            "onnxruntime_tidl-1.15.0.dist-info/top_level.txt": "onnxruntime\n",
        }
        if with_tflite:
            paths.append(environments.ensure("litert") / here.relative_to(sys.prefix))
            files["tflite_runtime/__init__.py"] = "__version__ = '2.12.0'\n"
            files["tflite_runtime/interpreter.py"] = "from support.ti.tflite import *\n"
        files["real.pth"] = "".join(f"{path}\n" for path in paths)
        for name, text in files.items():
            (packages / name).parent.mkdir(parents=True, exist_ok=True)
            (packages / name).write_text(text)
        self._state = state
        self.misbehave(None)

    def misbehave(self, fault):
        (self.folder / "state.json").write_text(json.dumps({**self._state, "fault": fault}))


class TiTools(TiPython):
    def __init__(self, folder, soc="AM62A", sdk="10.1", with_tflite=False):
        super().__init__(folder / "venv", with_tflite, is_board=False)
        self.path = folder / "tools" / soc / "tidl_tools"
        self.path.mkdir(parents=True)
        (self.path / "device_config.cfg").write_text(f"DEVICE_NAME   = {DEVICE_IDS[soc]}\n")
        for name in ("tidl_model_import_onnx.so", "tidl_model_import_tflite.so"):
            (self.path / name).write_text(str(NETWORK_VERSIONS[sdk]))
        self.options = {"tools_path": str(self.path), "python": str(self.python)}


class TiBoard(TiPython):
    """An AM62A. `python` and `variables` suit `SshBoard`."""

    def __init__(self, folder, sdk="10.1", with_tflite=False):
        super().__init__(folder / "venv", with_tflite, is_board=True, version=NETWORK_VERSIONS[sdk])
        files = Board(folder / "root").as_ti()
        release = "{:0>2}_{:0>2}_00".format(*sdk.split("."))
        files.write("opt/edgeai-gst-apps/init_script.sh", f"export EDGEAI_SDK_VERSION={release}")
        self.variables = {"EDGEBENCH_BOARD_ROOT": str(files.root)}
        self.facts = {"accelerator": "C7x (AM62Ax)", "sdk": sdk}
