"""The JSON files of --exportLayerInfo, --exportTimes and --exportProfile."""

import json
import math
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from edgebench.api.precision import kernel_precision
from edgebench.backends.tensorrt.logs.console import Profile, read_text
from edgebench.errors import Failed

TYPE = re.compile(r"\b(float|half|bfloat16|bf16|fp\d+|u?int\d+|bool)\b")
# trtexec prints numbers as C++ does. Strings are matched so that they are left alone.
NOT_FINITE = re.compile(r'"(?:[^"\\]|\\.)*"|-?nan\b|inf\b')
IN_JSON = {"nan": "NaN", "-nan": "NaN", "inf": "Infinity"}


@dataclass(frozen=True)
class EngineLayer:
    """Only an engine built with --profilingVerbosity=detailed tells more than the name."""

    name: str
    kind: str | None = None  # LayerType, such as CaskConvolution, Reformat or DLA
    device: str | None = None  # gpu or dla
    # The type of its first input: fp32, fp16, int8, int32, ... For a subgraph (DLA, Myelin) that
    # is the type at its edge; TensorRT does not tell what is inside.
    precision: str | None = None
    onnx_nodes: tuple[str, ...] = ()  # from 8.6; before, the name joins them with " + "


@dataclass(frozen=True)
class Inference:
    start_ms: float  # of computing, since the warm-up began
    enqueue_ms: float
    copy_in_ms: float
    compute_ms: float
    copy_out_ms: float
    latency_ms: float


def read_layers(file: Path) -> list[EngineLayer]:
    with _exported(file, "--exportLayerInfo") as content:
        return [_layer(entry) for entry in _some(content["Layers"])]


def read_times(file: Path, warm_up_ms: float) -> list[Inference]:
    """Up to 8.4 the file includes the warm-up, whose length (--warmUp) it does not tell."""
    with _exported(file, "--exportTimes") as records:
        enqueue = "In" if _is_swapped(_some(records)) else "Enq"
        inferences = [
            Inference(
                start_ms=_ms(record["startComputeMs"]),
                enqueue_ms=_ms(_span(record, enqueue)),
                copy_in_ms=_ms(record["inMs" if "inMs" in record else "h2dMs"]),
                compute_ms=_ms(record["computeMs"]),
                copy_out_ms=_ms(record["outMs" if "outMs" in record else "d2hMs"]),
                latency_ms=_ms(record["latencyMs"]),
            )
            for record in records
        ]
    timed = [each for each in inferences if each.start_ms >= warm_up_ms]
    if not timed:
        raise Failed(f"{file} has no inference after the warm-up of {warm_up_ms:g} ms")
    return timed


def read_profile(file: Path) -> Profile:
    with _exported(file, "--exportProfile") as content:
        head, *rows = content
        layers = tuple((row["name"], _ms(row["timeMs"])) for row in _some(rows))
        return Profile(int(head["count"]), layers)


@contextmanager
def _exported(file: Path, flag: str) -> Iterator[Any]:
    text = NOT_FINITE.sub(lambda found: IN_JSON.get(found[0], found[0]), read_text(file))
    try:
        yield json.loads(text, strict=False)
    except json.JSONDecodeError as error:
        raise Failed(f"{file} is cut off, or is not one JSON document: {error}") from None
    except (LookupError, TypeError, ValueError, AttributeError) as error:
        cause = f"it lacks {error}" if isinstance(error, KeyError) else error
        raise Failed(f"{file} is not what trtexec's {flag} writes: {cause}") from None


def _some(entries: Any) -> list[Any]:
    if not (isinstance(entries, list) and entries):
        raise ValueError("it lists nothing")
    return entries


def _ms(value: Any) -> float:
    if type(value) not in (int, float) or not 0 <= value < math.inf:
        raise ValueError(f"{value!r} is no time")
    return float(value)


def _span(record: dict[str, float], step: str) -> float:
    return record[f"end{step}Ms"] - record[f"start{step}Ms"]


def _is_swapped(records: list[dict[str, float]]) -> bool:
    """7.1 writes the times of the copy in under Enq, and those of enqueueing under In."""

    def misfit(step: str) -> float:
        return sum(abs(_span(record, step) - record["inMs"]) for record in records)

    return "inMs" in records[0] and misfit("Enq") < misfit("In")


def _layer(entry: Any) -> EngineLayer:
    if isinstance(entry, str):
        return EngineLayer(entry)
    tensor, *_ = entry.get("Inputs") or entry.get("Outputs") or [{}]
    return EngineLayer(
        name=entry["Name"],
        kind=entry["LayerType"],
        device="dla" if entry["LayerType"] == "DLA" else "gpu",
        precision=_type(tensor.get("Datatype") or tensor.get("Format/Datatype", "")),
        onnx_nodes=tuple(
            re.findall(r"\[ONNX Layer: (.*?)\](?=[\x1e\x1f\[]|$)", entry.get("Metadata", ""))
        ),
    )


def _type(description: str) -> str | None:
    """From free text such as `Row major linear FP32` or `Half`. TensorRT may say `N/A`."""
    found = TYPE.search(description.lower())
    return (kernel_precision(found[1]) or found[1]) if found else None
