"""trtexec's own timing, cut short: ten inferences, whatever --duration asks for."""

import json
import time
from pathlib import Path
from statistics import fmean, median

import numpy as np
from tensorrt._board import VERSION
from tensorrt._plan import elements
from trtexec.console import say
from trtexec.options import by_name

RUNS, COPY_MS, ENQUEUE_MS = 10, 0.01, 0.02
IN, OUT = ("In", "Out") if VERSION < (8, 0) else ("H2d", "D2h")


def infer(plan, options):
    files, warm_up_ms = by_name(options.get("loadInputs", "")), float(options.get("warmUp", 200))
    buffers = {}

    def buffer_for(tensor):
        key = tensor["name"], *tensor["shape"]
        if key not in buffers:
            buffers[key] = _buffer(tensor, files.get(tensor["name"]))
        return buffers[key]

    plan.start()
    times = [_time_ms(plan, buffer_for) for _ in range(1 + RUNS)]
    records = [_record(warm_up_ms + sum(times[:n]) + n, times[n]) for n in range(1, 1 + RUNS)]
    profiles = {"dumpProfile", "exportProfile"} & set(options)
    if profiles and (8, 5) <= VERSION < (11, 0) and "separateProfileRun" not in options:
        say("I", "The e2e network timing is not reported since it is inaccurate")
    else:
        _summarise(records, warm_up_ms)
        warm_up = [_record(0, times[0])] if VERSION < (8, 5) and warm_up_ms else []
        _export(options, "exportTimes", warm_up + records)
    if profiles:
        _profile(plan.layer_names, fmean(times[1:]), options)
    inputs = {tensor["name"] for tensor in plan.tensors if tensor["is_input"]}
    outputs = [
        {"name": name, "dimensions": "x".join(map(str, shape)), "values": data.tolist()}
        for (name, *shape), data in buffers.items()
        if name not in inputs
    ]
    _export(options, "exportOutput", outputs)


def _buffer(tensor, file):
    if file:
        return np.fromfile(file, tensor["type"], elements(tensor))
    return np.random.default_rng(0).uniform(-1, 1, elements(tensor)).astype(tensor["type"])


def _time_ms(plan, buffer_for):
    start = time.perf_counter()
    plan.compute(buffer_for)
    return (time.perf_counter() - start) * 1000


def _record(start, compute_ms):
    end, copy_in, enqueue = (
        start + compute_ms,
        (start - COPY_MS, start),
        (start, start + ENQUEUE_MS),
    )
    if VERSION == (7, 1):
        copy_in, enqueue = enqueue, copy_in
    spans = {"Enq": enqueue, IN: copy_in, "Compute": (start, end), OUT: (end, end + COPY_MS)}
    record = {f"{IN.lower()}Ms": COPY_MS, "computeMs": compute_ms, f"{OUT.lower()}Ms": COPY_MS}
    for step, span in spans.items():
        record[f"start{step}Ms"], record[f"end{step}Ms"] = span
    return record | {"latencyMs": compute_ms + 2 * COPY_MS}


def _summarise(records, warm_up_ms):
    latency, compute = ([record[key] for record in records] for key in ("latencyMs", "computeMs"))
    rate = f"{1000 / fmean(latency):g} qps"
    say("I", f"Warmup completed 1 queries over {warm_up_ms:g} ms")
    say("I", f"Timing trace has {RUNS} queries over {sum(latency) / 1000:g} s")
    if VERSION < (8, 0):
        say("I", "Host Latency", *_figures(latency), f"throughput: {rate}")
        say("I", "Enqueue Time", *_figures([ENQUEUE_MS], ("min", "max", "median")))
        say("I", "GPU Compute", *_figures(compute))
        return
    say("I", "=== Performance summary ===", f"Throughput: {rate}")
    metrics = {"Latency": latency, "Enqueue Time": [ENQUEUE_MS], "H2D Latency": [COPY_MS]}
    for label, times in (metrics | {"GPU Compute Time": compute, "D2H Latency": [COPY_MS]}).items():
        say("I", f"{label}: {', '.join(_figures(times))}, percentile(99%) = {max(times):g} ms")
    say("V", "=== Explanations of the performance metrics ===")
    say("V", *(f"{label}: what it means." for label in ["GPU Compute Time", *metrics]))


def _figures(times, names=("min", "max", "mean", "median")):
    figures = {"min": min(times), "max": max(times), "mean": fmean(times), "median": median(times)}
    return [f"{name}{':' if VERSION < (8, 0) else ' ='} {figures[name]:g} ms" for name in names]


def _profile(names, total_ms, options):
    def figures(ms):
        middle = {"medianMs": ms} if VERSION >= (8, 4) else {}
        return {"timeMs": ms * RUNS, "averageMs": ms, **middle, "percentage": 100 * ms / total_ms}

    each = figures(total_ms / len(names))
    _export(options, "exportProfile", [{"count": RUNS}, *({"name": it, **each} for it in names)])
    if "dumpProfile" not in options:
        return
    middle = "   Median Time (ms)" * (VERSION >= (8, 4))
    old, new = f"Time (ms)   Avg. Time (ms){middle}   Time %", "Time(ms)   Avg.(ms)   Median(ms)"
    say("I", f"=== Profile ({RUNS} iterations ) ===")
    say("I", f"Layer   {old}" if VERSION < (8, 6) else f"{new}   Time(%)   Layer")
    for name, row in [*((name, each) for name in names), ("Total", figures(total_ms))]:
        numbers = "".join(f"{value:12.4f}" for value in row.values())
        say("I", f"{name}{numbers}" if VERSION < (8, 6) else f"{numbers}   {name}")


def _export(options, flag, content):
    if flag in options:
        Path(options[flag]).write_text(json.dumps(content))
