import os
import shutil
import signal
import subprocess


def build(request):
    model = shutil.copy(request.graph, request.folder / "model.onnx")
    match os.environ["NULL_FAULT"]:
        case "crash":
            signal.raise_signal(signal.SIGSEGV)
        case "kill":  # as the kernel does when memory runs out
            signal.raise_signal(signal.SIGKILL)
        case "hang":  # in a process of its own, like a linker
            subprocess.run("touch hanging; sleep 3600", shell=True)
        case "lie":
            os.truncate(model, 0)
    return {}
