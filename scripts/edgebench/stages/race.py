"""The `race` stage, which times a model's variants on a device together, and the `time` stage."""

from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from edgebench.agent.channel import Message
from edgebench.agent.heats import BASELINE
from edgebench.analysis.timing_file import timing_of
from edgebench.devices.application import plan_calls
from edgebench.devices.deployment import Deployment, Inputs
from edgebench.devices.transports.connect import reach
from edgebench.devices.transports.ssh.access import Access
from edgebench.errors import Failed, Provisional, Transient
from edgebench.files import read_json, write_json

Json = dict[str, Any]


def time_together(
    artifacts: Sequence[Path],
    baseline: Path,
    race: Path,
    missing: str | None = None,  # each variant's `time` job tells of what could not be built
    **settings: Any,
) -> None:
    built = [each for each in artifacts if _is_built(each)]
    rows = {BASELINE if each == baseline else str(each): each for each in built}
    measured = _measure(rows, baseline if _is_built(baseline) else None, **settings) if rows else {}
    write_json(race, measured)


def time_variant(
    artifact: Path,
    timing: Path,
    baseline: Path | None = None,  # absent for the baseline itself
    race: Path | None = None,
    missing: str | None = None,  # why the baseline could not be built, or else the race be run
    **settings: Any,
) -> None:
    """Its part of the race. Without one, or where that went on without it, it is timed now."""
    name = str(artifact) if baseline else BASELINE
    has_baseline = baseline is not None and _is_built(baseline)
    measured = read_json(race) if race and race.stat().st_size else {}
    left_out = None
    if name not in measured.get("rows", {}):
        if race:
            left_out = measured.get("faults", {}).get(name) or {"error": missing, "passing": False}
        measured = _measure({name: artifact}, baseline if has_baseline else None, **settings)
        if fault := measured["faults"].get(name):
            raise (Transient if fault["passing"] else Failed)(fault["error"])
    own = timing_of(measured, name) | {"apart": left_out and left_out["error"]}
    if baseline and not has_baseline:
        own["unpaired"] = missing
    write_json(timing, own)
    for fault in (left_out, measured["faults"].get(BASELINE)):
        if fault and fault["passing"]:
            raise Provisional(fault["error"])


def _is_built(artifact: Path) -> bool:
    return (artifact / "manifest.json").exists()


def _measure(
    rows: dict[str, Path],
    baseline: Path | None,
    inputs: Path,
    device: Json,
    rounds: int,
    seconds: float,
    yardstick: bool = False,
    application: Json | None = None,
    decoder_record: Path | None = None,
    access: Access | None = None,
    limit_s: float | None = None,  # for each answer of each side
) -> Json:
    asked, facts = application or {}, device["facts"]
    # A board with room for only one must get a variant, and with room for two a pair.
    first, *others = rows.items()
    artifacts = dict([first, *([(BASELINE, baseline)] if baseline else []), *others])
    with reach(access, facts) as transport, ExitStack() as kept:
        test_set = Inputs(transport, inputs / "test")
        shards = test_set.send_for_timing()
        sides, then, faults = {}, {}, {}
        for name, artifact in artifacts.items():
            try:
                side = Deployment.of_artifact(transport, artifact, test_set, device).side(shards)
                if name in rows:
                    calls = plan_calls(
                        transport, side, facts, artifact, inputs, asked, decoder_record
                    )
                    command = asked.get("background_command")
                    then[name] = {"calls": kept.enter_context(calls), "command": command}
                sides[name] = side | {"limit_s": limit_s}
            except Failed as error:  # such as a runtime that the board cannot get, or hold
                faults[name] = {"error": str(error), "passing": isinstance(error, Transient)}
        if not then:
            return {"rows": {}, "faults": faults}
        plan: Message = {"sides": sides, "rows": list(then), "rounds": rounds, "seconds": seconds}
        plan |= {"sensing": device["sensing"], "yardstick": yardstick}
        plan |= {"sustained_s": asked.get("sustained"), "then": then}
        measured = transport.ask("measure", plan=plan, cpus=device["cpus"], tuning=device["tuning"])
    if BASELINE in faults:
        measured["unpaired"] = dict.fromkeys(then, faults[BASELINE]["error"])
    return measured | {"faults": faults | measured["faults"], "device": facts}
