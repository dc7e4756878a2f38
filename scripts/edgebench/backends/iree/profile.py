"""IREE's dispatches as layers."""

from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

from edgebench.analysis.layers.network import Network
from edgebench.analysis.layers.tracing import Clue, trace
from edgebench.api.profile import Layer, Profile, numbered
from edgebench.backends.iree.device import profiler
from edgebench.backends.iree.device.profiler import TRANSFER
from edgebench.backends.iree.record import Dispatch, read_record
from edgebench.files import read_json

PROFILER = "IREE's device profiler"


def read_profile(traces: Path, artifact: Path, network: Network) -> Profile:
    timed = read_json(traces / profiler.FILE)
    functions = [step["name"] for step in timed["steps"]]
    dispatches = _dispatches_of(functions, read_record(artifact))
    names = [each.removeprefix("main$async_") for each in functions]
    clues = list(_clues(dispatches, network))
    layers = [
        _layer(name, step["time_ms"], dispatch, nodes, clue)
        for name, step, dispatch, nodes, clue in zip(
            numbered(names), timed["steps"], dispatches, trace(network, clues), clues, strict=True
        )
    ]
    return Profile(PROFILER, layers, timed["run_ms"])


def _dispatches_of(functions: list[str], recorded: list[Dispatch]) -> list[Dispatch | None]:
    """A function's nth call is its nth in the record. A loop may make more."""
    waiting = defaultdict(list)
    for dispatch in recorded:
        waiting[dispatch["function"]].append(dispatch)
    return [waiting[each].pop(0) if waiting[each] else None for each in functions]


def _clues(dispatches: list[Dispatch | None], network: Network) -> Iterator[Clue]:
    """What pads, gathers and packs a node's operands is named after that node too."""
    computed = {
        name for each in dispatches if each and each["computes"] for name in each["origins"]
    }
    unclaimed = {name for name, macs in network.macs.items() if macs != 0}
    for dispatch in dispatches:
        nodes = [name for name in network.nodes if dispatch and name in dispatch["origins"]]
        if dispatch and dispatch["macs"]:
            node = next((name for name in nodes if name in unclaimed), next(iter(nodes), None))
            unclaimed -= {node}
            yield Clue(node, multiplies=True)
        else:
            computes = bool(dispatch and dispatch["computes"])
            own = [n for n in nodes if network.macs[n] == 0 and (computes or n not in computed)]
            yield Clue(may_be_added=not (own and computes), others=tuple(own))


def _layer(
    name: str, time_ms: float, dispatch: Dispatch | None, nodes: tuple[str, ...], clue: Clue
) -> Layer:
    if not dispatch:
        is_copy = name.startswith(TRANSFER)
        return Layer(name, time_ms, (), "Copy" if is_copy else None, None, "CPU", is_copy)
    is_added = clue.may_be_added and not nodes
    return Layer(
        name, time_ms, nodes, None, dispatch["precision"], "CPU", is_added, dispatch["bytes"]
    )
