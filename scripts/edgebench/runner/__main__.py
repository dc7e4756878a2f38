"""Serves tasks from standard input until it closes."""

import os
import traceback
from typing import Any, Callable, Dict

# numpy is only a container here; its BLAS threads would compete with the runtime's.
os.environ["OPENBLAS_NUM_THREADS"] = "1"

from edgebench.runner.channel import Channel, Message, RunnerError
from edgebench.runner.rounds import measure
from edgebench.runner.worker import Worker


def serve(channel: Channel) -> None:
    worker = Worker(channel)
    tasks: Dict[str, Callable[..., Message]] = {
        "load": worker.load,
        "infer": worker.infer,
        "inspect": worker.inspect,
        "warm_up": worker.warm_up,
        "block": worker.block,
        "usage": worker.usage,
        "measure": measure,
    }
    for request in iter(channel.receive, None):
        try:
            channel.send(tasks[request["task"]](**request["arguments"]))
        except Exception as error:
            traceback.print_exc()
            channel.send(_complaint(error))


def _complaint(error: Exception) -> Dict[str, Any]:
    if isinstance(error, RunnerError):
        return {"error": str(error), "passing": error.passing}
    return {"error": f"{type(error).__name__}: {error}", "passing": isinstance(error, MemoryError)}


if __name__ == "__main__":
    serve(Channel.to_parent())
