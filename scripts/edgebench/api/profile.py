"""What a backend reads out of its profiler."""

from dataclasses import dataclass, field


@dataclass(frozen=True)
class Layer:
    """One kernel of the compiled model. What the profiler does not tell is None."""

    name: str
    time_ms: float  # in one run, the mean over those that were profiled
    # The nodes of simplified.onnx whose work it does. A node's MACs count in the first that has it.
    nodes: tuple[str, ...] = ()
    op: str | None = None  # by default, the operators of its nodes
    precision: str | None = None
    placement: str | None = None  # "CPU", "GPU", "DLA" or "C7x"
    only_moves_data: bool = False  # a copy or a change of layout or type that the compiler added
    bytes: int | None = None  # read and written; by default, from its nodes and its precision


@dataclass(frozen=True)
class Profile:
    profiler: str  # for the report, such as "ONNX Runtime's profiler"
    layers: list[Layer]  # in the order in which they ran
    run_ms: float | None  # a whole profiled run, by a clock of its own; never the layers' sum
    notes: list[str] = field(default_factory=list)
    # The rate of a GEMM in this runtime, by precision, for those in which the baseline has none.
    cpu_gops: dict[str, float] = field(default_factory=dict)
