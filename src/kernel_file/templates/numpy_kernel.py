"""A GEMM for the CPU. Replace it with yours, then: gemmprof run --suite suite.yaml --backend cpu"""

from typing import Any

import numpy as np
from numpy.typing import NDArray


def gemm(a: NDArray[Any], b: NDArray[Any], out: NDArray[Any], c: NDArray[Any], alpha: float, beta: float) -> None:
    """Writes alpha * a @ b + beta * c into `out`. A transposed operand arrives as a strided view."""
    if not isinstance(a, np.ndarray):
        raise NotImplementedError("this kernel runs on the CPU; add --backend cpu")
    if a.dtype != out.dtype or out.dtype not in (np.float32, np.float64):
        raise NotImplementedError("this kernel takes float and double")
    np.matmul(a, b, out=out)
    if alpha != 1:
        out *= alpha
    if beta != 0:
        out += beta * c
