"""The operators of a LiteRT model, by their names in XNNPACK and in ONNX."""

from typing import Any, TypedDict


class Operand(TypedDict):
    index: int
    name: str
    dtype: str
    shape: list[int]


class Operator(TypedDict):
    """An entry of operators.json."""

    op: str
    inputs: list[Operand | Any]  # None for an optional one that is left out
    outputs: list[Operand]


PRODUCTS = {
    *("CONV_2D", "DEPTHWISE_CONV_2D", "CONV_3D", "TRANSPOSE_CONV"),
    *("FULLY_CONNECTED", "BATCH_MATMUL"),
}
RECTIFIERS = ("RELU", "RELU6", "RELU_N1_TO_1", "RELU_0_TO_1", "MINIMUM", "MAXIMUM")
RESHAPES = ("RESHAPE", "SQUEEZE", "EXPAND_DIMS")
CONVERSIONS = ("QUANTIZE", "DEQUANTIZE", "CAST")
MOVERS = {*RESHAPES, *CONVERSIONS, "TRANSPOSE"}
ELEMENTWISE = (
    *RECTIFIERS,
    *("ADD", "SUB", "MUL", "DIV", "LOGISTIC", "TANH", "HARD_SWISH", "LEAKY_RELU", "ELU", "GELU"),
)

# Both tables leave out the names that differ only in case and spacing.
XNNPACK = {
    "Convolution": ("CONV_2D", "DEPTHWISE_CONV_2D"),
    "Deconvolution": ("TRANSPOSE_CONV",),
    "Fully Connected": ("CONV_2D", "BATCH_MATMUL"),
    "Dynamic Fully Connected": ("FULLY_CONNECTED", "CONV_2D", "BATCH_MATMUL"),
    "Batch Matrix Multiply": ("BATCH_MATMUL", "FULLY_CONNECTED"),
    "Multiply": ("MUL",),
    "Subtract": ("SUB",),
    "Divide": ("DIV",),
    "Power": ("POW",),
    "Negate": ("NEG",),
    "Square": ("MUL", "POW"),
    "Square Root": ("SQRT",),
    "Reciprocal Square Root": ("RSQRT",),
    "Sine": ("SIN",),
    "Cosine": ("COS",),
    "Sigmoid": ("LOGISTIC",),
    "ApproxGELU": ("GELU",),
    "Clamp": RECTIFIERS,
    "Invalid Unary Op": ELEMENTWISE,  # a table that stands for several 8-bit operators
    "Convert": CONVERSIONS,
    "Max Pooling": ("MAX_POOL_2D",),
    "Average Pooling": ("AVERAGE_POOL_2D",),
    "Mean": ("AVERAGE_POOL_2D",),
    "Constant Pad": ("PAD", "PADV2"),
    "Slice": ("STRIDED_SLICE",),
    "Copy": ("CONCATENATION", "SPLIT", *RESHAPES),
    "Static Reshape": RESHAPES,
    "Static Expand Dims": RESHAPES,
}
ONNX = {
    **dict.fromkeys(RECTIFIERS, ("Relu", "Clip", "Min", "Max", "HardSigmoid")),
    **dict.fromkeys(RESHAPES, ("Reshape", "Flatten", "Squeeze", "Unsqueeze")),
    "ADD": ("Sum", "BatchNormalization", "QLinearAdd"),
    "LOGISTIC": ("Sigmoid",),
    "MAX_POOL_2D": ("MaxPool", "GlobalMaxPool"),
    "AVERAGE_POOL_2D": ("AveragePool", "GlobalAveragePool"),
    "MEAN": ("ReduceMean", "GlobalAveragePool"),
    "SUM": ("ReduceSum",),
    "CONCATENATION": ("Concat",),
    "STRIDED_SLICE": ("Slice",),
    "SPLIT_V": ("Split",),
    "PADV2": ("Pad",),
    "MIRROR_PAD": ("Pad",),
    "RESIZE_BILINEAR": ("Resize", "Upsample"),
    "RESIZE_NEAREST_NEIGHBOR": ("Resize", "Upsample"),
    "SELECT_V2": ("Where",),
}


def result_of(operator: Operator) -> Operand | None:
    return next(iter(operator["outputs"]), None)


def kind_of(step: str) -> str:
    """XNNPACK's name without its layout and types: "Convolution (NHWC, F32) IGEMM"."""
    return step.partition(" (")[0]


def executes(step: str, op: str) -> bool:
    return _plain(kind_of(step)) == _plain(op) or op in XNNPACK.get(kind_of(step), ())


def stands_for(op: str, onnx_op: str) -> bool:
    return _plain(op) == _plain(onnx_op) or onnx_op in ONNX.get(op, ())


def _plain(name: str) -> str:
    return name.replace("_", "").replace(" ", "").lower()
