"""A fake runtime whose artifact says how long a run takes, or how it goes wrong."""

import fcntl
import json
import os
import threading
import time

from edgebench.api.session import BaseSession


def versions():
    return {"fake": "1"}


class Session(BaseSession):
    def __init__(self, folder, threads):
        self.name = folder.name
        self.plan = json.loads((folder / "plan.json").read_text())
        self.trace = os.open(folder.parent / "trace", os.O_WRONLY | os.O_APPEND | os.O_CREAT)
        self.ballast = b"x" * self.plan.get("ballast_bytes", 0)
        if self.plan.get("needs_device"):  # which one process can hold at a time
            self.device = (folder.parent / "accelerator").open("w")
            fcntl.flock(self.device, fcntl.LOCK_EX | fcntl.LOCK_NB)
        print("runtimes print what they like")
        if self.plan.get("spin"):
            threading.Thread(target=self.spin, daemon=True).start()

    def run(self, inputs):
        if "signal" in self.plan:
            os.kill(os.getpid(), self.plan["signal"])
        self.note("run")
        time.sleep(self.plan.get("seconds", 0.002))
        return inputs

    def spin(self):
        while True:
            self.note("spin")
            time.sleep(0.0005)

    def note(self, what):
        os.write(self.trace, f"{self.name} {os.getpid()} {what}\n".encode())
