"""Runs Snakemake in forks of a process that has imported it, which is most of a short run."""

import gc
import json
import os
import subprocess
import sys
import tempfile
from functools import cache

cpu_seconds = 0.0  # of all runs so far, which are not this process's children


def run(arguments, folder, variables):
    """Gives the exit status and the output. Forks share their seed for hashes."""
    global cpu_seconds
    with tempfile.NamedTemporaryFile("r", encoding="utf-8") as output:
        request = [list(map(str, arguments)), str(folder), variables, output.name]
        print(json.dumps(request, default=str), file=_server().stdin, flush=True)
        status, seconds = json.loads(_server().stdout.readline())
        cpu_seconds += seconds
        return status, output.read()


@cache
def _server():
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    return subprocess.Popen([sys.executable, "-P", __file__], cwd="/", **pipes)


def _serve():
    from snakemake.cli import main

    gc.freeze()
    for request in sys.stdin:
        if (child := os.fork()) == 0:
            _become(*json.loads(request))
            main()  # exits
        _, status, usage = os.wait4(child, 0)
        answer = os.waitstatus_to_exitcode(status), usage.ru_utime + usage.ru_stime
        print(json.dumps(answer), flush=True)


def _become(arguments, folder, variables, output):
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(os.open(output, os.O_WRONLY | os.O_APPEND), 1)
    os.dup2(1, 2)
    os.chdir(folder)
    os.environ.clear()
    os.environ.update(variables)
    sys.path[:0] = filter(None, variables.get("PYTHONPATH", "").split(os.pathsep))
    sys.argv = ["snakemake", *arguments]


if __name__ == "__main__":
    _serve()
