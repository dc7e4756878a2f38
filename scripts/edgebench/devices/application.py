"""Brings to a device what `end_to_end` and `scenario` need there."""

import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

from edgebench.agent.channel import Message
from edgebench.agent.pipeline import FRAMES
from edgebench.api.backend import RuntimePackage
from edgebench.api.facts import Facts
from edgebench.api.inputs import read_prepared
from edgebench.api.manifest import read_manifest
from edgebench.api.timing import ApplicationSettings
from edgebench.devices import wheels
from edgebench.devices.connection import Connection
from edgebench.errors import Failed
from edgebench.tasks.pipeline_folder import write_pipeline

ENVIRONMENT = "application"
# Without numpy, which would hide the one that the runtime was built for.
PILLOW = RuntimePackage("PIL", "pillow", unused=("numpy*",))
LOADGEN = RuntimePackage("mlperf_loadgen", "mlcommons-loadgen", unused=("numpy*",))
NO_IMAGES = "the model has no data set of images"


@contextmanager
def plan_calls(
    connection: Connection,
    spec: Message,
    facts: Facts,
    artifact: Path,
    inputs: Path,
    asked: ApplicationSettings,
    ground_truth: Path | None,  # for `end_to_end`, like the next
    decoder_record: Path | None,
) -> Iterator[dict[str, Message]]:
    """For each of the two: what the variant's worker is to call, or else the fault."""

    def call(function: str, needed: RuntimePackage, **arguments: Any) -> Message:
        path = [*spec.get("path", []), *_bring(connection, spec, facts, needed)]
        return {"function": function, "arguments": arguments, "path": path}

    calls: dict[str, Message] = {}
    with tempfile.TemporaryDirectory() as scratch:
        if "scenario" in asked:
            function = "edgebench.agent.loadgen:measure"
            calls["scenario"] = call(function, LOADGEN, scenario=asked["scenario"])
        if "end_to_end" in asked:
            calls["end_to_end"] = {"fault": NO_IMAGES}
            if ground_truth and _write_frames(Path(scratch), inputs):
                outputs = read_manifest(artifact)["outputs"]
                function, folder = "edgebench.agent.pipeline.timing:measure", Path(scratch)
                pipeline = write_pipeline(folder, ground_truth, outputs, decoder_record)
                assert pipeline, "a model of images has one"
                spec = connection.with_plugins(spec, [pipeline["postprocessor"]])
                calls["end_to_end"] = call(function, PILLOW, folder=connection.send(folder))
        yield calls


def _write_frames(folder: Path, inputs: Path) -> bool:
    images = read_prepared(inputs)["first_images"]
    (folder / FRAMES).mkdir()
    for number, file in enumerate(map(Path, images)):
        shutil.copyfile(file, folder / FRAMES / f"{number}{file.suffix}")
    return bool(images)


def _bring(connection: Connection, spec: Message, facts: Facts, what: RuntimePackage) -> list[str]:
    """Where no wheel can be had for the worker's Python, that may have the module itself."""
    connection.session.spawn(spec)
    python = connection.worker.python()["version"]
    connection.session.stop()
    try:
        platform = replace(wheels.Platform.of(facts), python=python)
        fetched = wheels.fetch([what], ENVIRONMENT, platform)
    except Failed as error:
        print(f"{what.module} must be the device's own: {error}")
        return []
    return [connection.send(fetched.folder)]
