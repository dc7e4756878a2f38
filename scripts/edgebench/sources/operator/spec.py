"""The operators that can be swept. No heavy imports: the Snakefile loads this."""

from typing import Any

from edgebench.api.plugins import Ref
from edgebench.api.source import Source

# Each one's parameters with their defaults. The schema says which of them must be given.
PARAMETERS: dict[str, dict[str, Any]] = {
    "gemm": {"m": None, "k": None, "n": None, "as": "matmul"},
    "conv": {
        **dict.fromkeys(["channels", "out_channels", "size"]),
        "kernel": 3,
        "stride": 1,
        "groups": 1,
        "batch": 1,
    },
}


def source_of(op: str, given: dict[str, Any]) -> Source:
    """Its origin spells out the defaults, so that writing one down makes no other network."""
    values = {key: value for key, value in (PARAMETERS[op] | given).items() if value is not None}
    origin = f"{op}/{name_of(values)}"
    settings = {"op": op, "values": values}
    return Source(origin, Ref(f"{__package__}.export:export"), "onnx", ("onnx",), settings=settings)


def name_of(values: dict[str, Any]) -> str:
    """Without commas, at which Snakemake splits the wildcards of a cluster's job."""
    return "-".join(f"{key}={value}" for key, value in values.items())
