"""A made-up GPU under TVM's real CUDA runtime. It runs the generated CUDA source on the CPU."""

import os
import pickle
import platform
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

HERE = Path(__file__).parent
NVCC = str(HERE / "nvcc")
ORIN = {"sm": 87, "multiprocessors": 16, "cuda": "13.0"}
FACTS = {"arch": platform.machine(), "gpu": ORIN, "runtimes": {"tvm": None}}
RUN = """
import pickle, sys
from edgebench.backends.tvm.device.cuda_runtime import Session
folder, feeds = pickle.load(sys.stdin.buffer)
session = Session(folder, threads=1)
outputs = session.run(feeds)
pickle.dump((outputs, session.parts(feeds)), sys.stdout.buffer)
"""
PROFILE = """
import pickle, sys
from edgebench.backends.tvm.device.cuda_runtime import Session
folder, feeds, traces = pickle.load(sys.stdin.buffer)
session = Session(folder, threads=1)
session.write_profile(traces, feeds, runs=1)
pickle.dump(session.run(feeds), sys.stdout.buffer)
"""


class CudaOnCpu:
    def __init__(self, folder, sm=ORIN["sm"]):
        if not shutil.which("g++"):
            pytest.skip("g++ is not installed")
        (folder / "versions").write_text("libcudart.so.13 { global: cuda*; };")
        library = folder / "libcudart.so.13"
        options = ["-std=c++17", "-shared", "-fPIC", "-U_FORTIFY_SOURCE", f"-DSM={sm}"]
        linking = ["-Wl,--version-script=versions", f"-Wl,-soname,{library.name}", "-o", library]
        subprocess.run(["g++", *options, HERE / "driver.cc", *linking], cwd=folder, check=True)
        (folder / "libcuda.so.1").symlink_to(library)
        self.variables = {"LD_LIBRARY_PATH": str(folder)}

    def run(self, artifact, feeds, python=sys.executable):
        """The outputs and the parts of a run."""
        return self._in_process(python, RUN, artifact, feeds)

    def profile(self, artifact, feeds, traces, python=sys.executable):
        """Writes a profile, and gives the outputs of a run after it."""
        return self._in_process(python, PROFILE, artifact, feeds, traces)

    def _in_process(self, python, script, *arguments):
        """A fresh one, as on a device."""
        result = subprocess.run(
            [python, "-c", script],
            input=pickle.dumps(arguments),
            env=os.environ | self.variables | {"PYTHONPATH": os.pathsep.join(sys.path)},
            capture_output=True,
            check=False,
        )
        if result.returncode:
            raise RuntimeError(f"status {result.returncode}: {result.stderr.decode()}")
        return pickle.loads(result.stdout)
