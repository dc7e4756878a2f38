"""PyTorch's errors run to pages, and a row has room for a sentence."""

from torch.fx.experimental.symbolic_shapes import GuardOnDataDependentSymNode

TORCHSCRIPT_TRACEBACK = "Traceback of TorchScript"


def cause_of(error: BaseException) -> str:
    while error.__cause__:
        error = error.__cause__
    if isinstance(error, GuardOnDataDependentSymNode):
        return "its control flow depends on the data"
    lines = str(error).strip().splitlines() or [type(error).__name__]
    return lines[-1 if TORCHSCRIPT_TRACEBACK in str(error) else 0].strip()
