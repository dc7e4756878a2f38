"""A fake for onnxruntime-gpu. It computes with the real CPU build, and tells of a GPU."""

import json
import sysconfig
import venv
from pathlib import Path

LOADER = """\
import sys
sys.path[:0] = {path!r}
del sys.modules["onnxruntime"]
import onnxruntime
from support.ort_gpu.build import GpuBuild
del sys.path[:{count}]
GpuBuild(**{settings!r}).install(onnxruntime, setattr)
"""


def python_with_gpu_build(folder, version="1.16.3", **settings):
    """An interpreter in which `import onnxruntime` gives `GpuBuild(version, **settings)`."""
    venv.create(folder, symlinks=True)
    (packages,) = folder.glob("lib/*/site-packages")
    real = sysconfig.get_path("purelib")
    (packages / "real.pth").write_text(real)
    path = [real, str(Path(__file__).parents[2])]
    settings = json.loads(json.dumps({"version": version, **settings}, default=str))
    files = {
        "onnxruntime/__init__.py": LOADER.format(path=path, count=len(path), settings=settings),
        f"onnxruntime_gpu-{version}.dist-info/METADATA": f"Version: {version}\n",
        f"onnxruntime_gpu-{version}.dist-info/top_level.txt": "onnxruntime\n",
    }
    for name, text in files.items():
        (packages / name).parent.mkdir(exist_ok=True)
        (packages / name).write_text(text)
    return folder / "bin/python"
