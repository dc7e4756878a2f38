"""From the records of IREE's profiler to the mean time of each step of a run."""

from typing import Any, Dict, Iterable, List, Set, Tuple

from edgebench.errors import Failed

Record = Dict[str, Any]

TRANSFER = "fill or copy"
TRANSFERS = ("fill", "copy", "update")


def mean_steps(records: Iterable[Record], skipped: int, runs: int) -> List[Record]:
    """The `name` and `time_ms` of each, in the program's order, over the runs after `skipped`."""
    dispatches, transfers = [], set()
    for record in records:
        if record["record_type"] == "host_execution_event" and record["op"] == "dispatch":
            dispatches.append(record)
        elif record["record_type"] == "command_operation" and record["op"] in TRANSFERS:
            transfers.add((record["command_buffer_id"], record["command_index"]))
    dispatches.sort(key=lambda each: (each["submission_id"], each["command_index"]))
    count, rest = divmod(len(dispatches), skipped + runs)
    if rest:
        raise Failed("IREE's profiler did not record the same dispatches in each run")
    steps = [
        _steps(dispatches[run * count : (run + 1) * count], transfers)
        for run in range(skipped, skipped + runs)
    ]
    return [
        {"name": same[0][0], "time_ms": sum(time_ns for _, time_ns in same) / runs / 1e6}
        for same in zip(*steps)
    ]


def _steps(run: List[Record], transfers: Set[Tuple[int, int]]) -> List[Tuple[str, float]]:
    """Fills and copies are not timed, so they get the pause between the dispatches around them."""
    steps, ended = [], 0
    for previous, dispatch, time_ns in zip([{}, *run], run, _shared_ns(run)):
        buffer = dispatch["command_buffer_id"]
        if previous.get("command_buffer_id") == buffer:
            between = range(previous["command_index"], dispatch["command_index"])
            if any((buffer, index) in transfers for index in between):
                steps.append((TRANSFER, max(0.0, dispatch["start_host_time_ns"] - ended)))
        steps.append((dispatch["key"], time_ns))
        ended = max(ended, dispatch["end_host_time_ns"])
    return steps


def _shared_ns(run: List[Record]) -> List[float]:
    """Dispatches that run at once share that time equally."""
    edges = [
        (dispatch[edge], position)
        for position, dispatch in enumerate(run)
        for edge in ("start_host_time_ns", "end_host_time_ns")
    ]
    times, before = [0.0] * len(run), 0
    running: Set[int] = set()
    for now, position in sorted(edges):
        for each in running:
            times[each] += (now - before) / len(running)
        running ^= {position}
        before = now
    return times
