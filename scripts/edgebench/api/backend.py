"""What a backend's folder provides.

spec.py       `BACKEND`, described below. No heavy imports: the Snakefile loads it.
options.json  A JSON Schema of its options, if it has any. `"format": "host-path"` marks the user's
              files on the host, which are looked for like any other.
build.py      `build(order)` writes the deployable files; see `order.py`.
runtime.py    `Session(folder, threads)` with `run(inputs)` and `write_evidence(folder, inputs)`,
              and `versions()`. Where the runtime tells, `Session.parts(inputs)` runs once and gives
              any of `copy_in_ms`, `compute_ms`, `copy_out_ms`, `enqueue_ms`, `ddr_read_mb` and
              `ddr_write_mb`. Runs on the device: Python 3.6, numpy and the runtime only.
device/       More modules for the device, under the same limits.
readback.py   `macs_by_precision(evidence, artifact)` tells what really ran; it is empty where that
              is unknown. For an accelerator, `placement(evidence, artifact)` tells where.
profile.py    `read_profile(evidence, artifact, network)` gives a `layers.contract.Profile`, from
              the files of `Session.write_profile(folder, inputs, runs)`, which warms up by itself.
"""

from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any, Literal, Protocol, Self, TypedDict

Facts = dict[str, Any]
Options = dict[str, Any]

USUAL_PRECISIONS = ("fp32", "fp16", "int8")


@dataclass(frozen=True)
class Recipe:
    """How a float graph gets its precision. Variants with one recipe share the result."""

    name: str
    description: str
    # Called with `graph` and `quantized`, and if it calibrates with `float_head`: whether this is a
    # detector, whose box arithmetic must stay in float. None keeps the graph.
    function: str | None = None
    environment: str = "onnx"
    settings: dict[str, Any] = field(default_factory=dict)
    # The function, and the build, also get the ONNX tensors' `ranges`, or the prepared `inputs`
    # and a `size`.
    calibrates_on: Literal["ranges", "inputs"] | None = None
    # Under a choice (`auto`, `keep_float`) the function also gets `keep_float`, names of nodes.
    weight_steps: int = 127  # from 0 to the largest of a channel's weights


@dataclass(frozen=True)
class Converter:
    """Turns a source into a backend's own format."""

    accepts: str
    function: str  # called with `source`, `simplified` and `converted`
    environments: tuple[str, ...]


@dataclass(frozen=True)
class Runtime:
    """A module with which runtime.py can run artifacts, and how a device that lacks it gets it."""

    module: str
    wheel: str  # empty where only its vendor's build will do
    needs: Sequence[str] = ()  # the wheel's dependencies that runtime.py loads, besides numpy
    unused: Sequence[str] = ()  # patterns of large files that it does not load
    install: str = ""  # without a wheel, what the user is to do: "install … with …"


class Placement(TypedDict):
    accelerator: str  # the one that was asked for, such as "GPU" or "DLA"
    offload_share: float | None  # of the MACs
    fallback: dict[str, str]  # the layers that left it, each with the reason, or ""
    told: dict[str, str | int | float]  # for the report, such as {"Subgraphs": 2}


def no_objection(*about: Any) -> None:
    return None


@dataclass(frozen=True)
class Backend:
    """Its functions are a module's, or partials of them: a cluster's nodes get it pickled."""

    package: str
    environment: str
    recipe: Callable[[str, Facts], Recipe]  # of a precision and a device's facts
    runtimes: tuple[Runtime, ...]  # any one will do; the first is the environment's
    format: str = "onnx"
    converters: tuple[Converter, ...] = ()  # for a format other than ONNX
    # What this host lacks to build for a device with these facts.
    host_obstacle: Callable[[Facts], str | None] = no_objection
    precisions: tuple[str, ...] = USUAL_PRECISIONS
    # Why one of those precisions cannot exist on a device with these facts.
    refusal: Callable[[str, Facts], str | None] = no_objection
    # Those that an artifact depends on; `runtimes.tvm` is one member of a fact.
    target_facts: tuple[str, ...] = ("arch", "cpu", "isa")
    builds_on_device: bool = False
    build_environments: tuple[str, ...] = ()  # that build.py needs besides
    times_its_build: bool = False  # there, so an artifact depends on `threads`, `cpus` and clocks
    # The backend under these options, which match the schema. May raise `ConfigError("key: …")`.
    configure: Callable[[Options], "Backend"] | None = None
    options: Options = field(default_factory=dict)
    python: str | None = None  # on the device, where the user has a build of their own
    watched: tuple[Path, ...] = ()  # the user's files that an artifact depends on
    device_files: tuple[str, ...] = ()  # likewise on the device; see `installed.file_digests`
    # What stands in for this backend where a source has one of these formats of its own.
    for_sources: dict[str, "Backend"] = field(default_factory=dict)
    # Likewise under a choice, which is made on the ONNX graph and so needs that format.
    for_choices: "Backend | None" = None
    modules: dict[str, str] = field(default_factory=dict)  # in place of those named above

    def module(self, name: str) -> str:
        return self.modules.get(name, f"{self.package}.{name}")

    def with_options(self, options: Options) -> "Backend":
        configured = self.configure(options) if self.configure and options else self
        return configured._holding(options)

    def why_not(self, precision: str, facts: Facts) -> str | None:
        if precision not in self.precisions:
            name = self.package.rpartition(".")[2]
            return f"{name} has no {precision}, only {', '.join(self.precisions)}"
        return self.refusal(precision, facts)

    def deployment(self) -> dict[str, Any]:
        """What a manifest says about running the artifact."""
        return {
            "runtime": self.module("runtime"),
            "environment": self.environment,
            "runtimes": [asdict(runtime) for runtime in self.runtimes],
            "python": self.python,
            "options": self.options,
        }

    def _holding(self, options: Options) -> Self:
        others = {format: each._holding(options) for format, each in self.for_sources.items()}
        for_choices = self.for_choices and self.for_choices._holding(options)
        return replace(self, options=options, for_sources=others, for_choices=for_choices)


FP32 = Recipe("fp32", "the float graph, unchanged")


class Workshop(Protocol):
    """The device, for a backend that builds there."""

    conditions: dict[str, Any]  # a timing's, if the backend has `times_its_build`

    def send(self, folder: Path) -> str:
        """Make a folder readable on the device, and return its path there."""

    def work(self, function: str, into: Path, room: int, **arguments: Any) -> dict[str, Any]:
        """Call `module:function(folder, **arguments)` on the device, and fetch what it leaves in
        that empty folder, of `room` bytes at most. What it prints goes to the job's log."""

    def measure(self, function: str, **arguments: Any) -> dict[str, Any]:
        """The same in a fresh process, under the `conditions`. The function also gets `threads`."""


@dataclass(frozen=True)
class Order:
    graph: Path
    folder: Path  # empty; it becomes the artifact
    facts: Facts  # the backend's `target_facts`
    precision: str = "fp32"
    options: Options = field(default_factory=dict)
    model: str = ""
    interface: dict[str, Any] = field(default_factory=dict)
    is_detector: bool = False
    exported: Path | None = None  # the ONNX graph before it was simplified
    # What the recipe calibrates on.
    ranges: Path | None = None
    inputs: Path | None = None
    calibration_size: int | None = None
    device: Workshop | None = None
    choice: dict[str, Any] | None = None  # of `auto`, or pinned
    keep_float: Sequence[str] = ()  # the nodes that it leaves out of INT8


class Built(TypedDict, total=False):
    """For the manifest, where the usual value would be wrong."""

    recipe: str
    calibration_size: int | None
    built_with: dict[str, str | None]  # one module, and its version
    records: list[str]  # files that tell of the build: they stay here, and count for no size
    tf32: bool  # FP32 products may be rounded to TensorFloat-32
    notes: list[str]  # sentences for the report
