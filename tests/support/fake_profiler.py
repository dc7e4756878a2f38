"""A fake runtime and reader, whose profile tells under which conditions it was taken."""

import json
import os

from edgebench.api.session import BaseSession
from edgebench.devices.boards.linux.driver import Governor


def versions():
    return {"fake": "1"}


class Session(BaseSession):
    def __init__(self, folder, threads):
        self.plan = json.loads((folder / "manifest.json").read_text())["plan"]
        print("runtimes print what they like", flush=True)

    def run(self, inputs):
        return inputs

    def write_profile(self, folder, inputs, runs):
        if "refusal" in self.plan:
            raise NotImplementedError(self.plan["refusal"])
        if "exit" in self.plan:
            os._exit(self.plan["exit"])
        governors = sorted(set(Governor({}, folder).state().values()))
        name = f"{'+'.join(governors)} on {sorted(os.sched_getaffinity(0))}"
        (folder / "layers").write_text(json.dumps([name] * self.plan.get("layers", 1)))


def read_profile(traces, artifact, network):
    from edgebench.api.profile import Layer, Profile

    names = json.loads((traces / "layers").read_text())
    layers = [Layer(name, 1, tuple(network.nodes), None, "fp32", "CPU") for name in names]
    return Profile("the fake", layers, run_ms=1)
