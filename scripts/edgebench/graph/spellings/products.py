"""Dense layers in the form that quantizers and optimizers expect."""

import numpy as np

from edgebench.graph.spellings.writer import Spelling, Writer


def _plain_gemm(gemm: Writer) -> None:
    """With one bias for each column, and `alpha` and `beta` folded into the constants."""
    weights, bias, columns = gemm.values(1), gemm.values(2), gemm.after[1]
    alpha, beta = (gemm.settings.get(key, 1) for key in ("alpha", "beta"))
    operands, changes = gemm.inputs[:], dict[str, None]()
    if weights is not None and alpha != 1:
        operands[1], changes["alpha"] = weights * weights.dtype.type(alpha), None
    if bias is not None and (beta != 1 or bias.shape != (columns,)):
        bias, changes["beta"] = bias * bias.dtype.type(beta), None
        if bias.ndim == 2 and len(bias) > 1:
            gemm.add("Add", gemm.again(*operands[:2], **changes), bias)
            return
        operands[2] = np.broadcast_to(bias.ravel(), columns)
    if changes:
        gemm.again(*operands, **changes)


def _by_a_matrix(product: Writer) -> None:
    """ONNX Runtime fuses a transpose into a product with a vector, and computes that wrongly."""
    if len(product.shape(product.inputs[1])) == 1 and len(product.before) > 1:
        vector = product.values(1)
        column = (
            product.add("Reshape", product.inputs[1], [-1, 1])
            if vector is None
            else vector[:, None]
        )
        product.add("Reshape", product.again(product.inputs[0], column), product.after)


PLAIN_PRODUCTS: dict[str, Spelling] = {"Gemm": _plain_gemm, "MatMul": _by_a_matrix}
