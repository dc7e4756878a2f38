"""Ties a session, and all that it starts, to its connection."""

import os
import queue
import signal
import subprocess
import threading
from contextlib import suppress
from typing import Iterator, List

from edgebench.agent.channel import Channel, Message

# Waits for its input to close, which even `kill -9` of its parent brings about, then kills its
# process group.
GUARD = ["sh", "-c", "read line; kill -9 0"]


class Watchdog:
    def __init__(self, channel: Channel, locks: List[int]) -> None:
        """`locks` stay held until the last worker is killed."""
        with suppress(PermissionError):  # sshd has made it a leader already
            os.setpgid(0, 0)
        self._guard = subprocess.Popen(GUARD, stdin=subprocess.PIPE, pass_fds=locks)
        self._requests: "queue.Queue[Message]" = queue.Queue()
        # A thread of its own, as the session may be waiting for a worker that hangs.
        threading.Thread(target=self._listen, args=[channel], daemon=True).start()

    def requests(self) -> Iterator[Message]:
        return iter(self._requests.get, None)

    def _listen(self, channel: Channel) -> None:
        patience_s = 0
        try:
            for request in iter(channel.receive, None):
                if request["task"] == "heartbeat":
                    patience_s = request["patience_s"]
                else:
                    self._requests.put(request)
                # A pulled cable closes nothing, and sshd takes hours to notice. The alarm is fatal.
                signal.alarm(patience_s)
        finally:
            os._exit(0)
