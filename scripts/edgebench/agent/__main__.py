"""A worker: serves tasks from standard input, or from two named pipes, until they close."""

import os
import sys

# numpy is only a container here; its BLAS threads would compete with the runtime's.
os.environ["OPENBLAS_NUM_THREADS"] = "1"

from edgebench.agent.channel import Channel, serve
from edgebench.agent.worker import Worker

if __name__ == "__main__":
    channel = Channel.through(*sys.argv[1:]) if sys.argv[1:] else Channel.to_parent()
    serve(iter(channel.receive, None), Worker(channel), channel)
