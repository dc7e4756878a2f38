"""The `time` stage: a variant's part of the race, or a timing of its own."""

from contextlib import nullcontext

from edgebench.agent.heats import BASELINE
from edgebench.analysis.timing_file import timing_of
from edgebench.api.timing import Fault, Race
from edgebench.devices.transports.registry import from_settings
from edgebench.engine.locks import alone_on_the_host
from edgebench.errors import Provisional, failure
from edgebench.files import read_json, write_json
from edgebench.stages.race import is_built, measure, unrun
from edgebench.stages.requests import TimeRequest


def run(request: TimeRequest) -> None:
    """Without a race, or where that went on without the variant, it is timed here."""
    artifact, baseline, race = request.artifact, request.baseline, request.race
    name = str(artifact) if baseline else BASELINE
    has_baseline = baseline is not None and is_built(baseline)
    measured: Race = read_json(race) if race and race.stat().st_size else unrun({})
    left_out = None
    if name not in measured["rows"]:
        if race:
            left_out = measured["faults"].get(
                name, Fault(error=request.missing or "", transient=False)
            )
        with alone_on_the_host() if from_settings(request.transport).is_host else nullcontext():
            measured = measure(request, {name: artifact}, baseline if has_baseline else None)
        if fault := measured["faults"].get(name):
            raise failure(fault["error"], fault["transient"])
    own = timing_of(measured, name) | {"apart": (left_out and left_out["error"]) or None}
    if baseline and not has_baseline:
        own["unpaired"] = request.missing
    write_json(request.timing, own)
    for fault in (left_out, measured["faults"].get(BASELINE)):
        if fault and fault["transient"]:
            raise Provisional(fault["error"])
