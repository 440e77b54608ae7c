"""A constant sparse matrix that multiplies tensors quickly, forwards and backwards."""

from copy import copy
from functools import cached_property
from typing import Any

import numpy as np
import torch
from scipy.sparse import csr_array
from torch import Tensor
from torch.nn.functional import embedding_bag

_DENSE_ABOVE = {torch.float32: 0.15, torch.bfloat16: 0.05}
"""The share of non-zero entries above which a dense product is the faster one."""
_WIDE = 256


class Sparse:
    """`sparse @ tensor`, differentiable in the tensor.

    torch's sparse tensors transpose themselves on every backward pass. Here the transpose is made once,
    and both products are weighted embedding sums, which have tuned kernels on the CPU and on CUDA.
    """

    def __init__(self, matrix: csr_array, device: torch.device) -> None:
        self.matrix, self.device = matrix, device
        self._unscaled: tuple[Sparse, Tensor] | None = None
        self.shape = shape_of(matrix)
        parts = (matrix.indptr, None), (matrix.indices, matrix.indptr.dtype), (matrix.data, np.float32)
        self.offsets, self.columns, self.values = (
            torch.as_tensor(np.require(part, dtype, ["C", "W"]), device=device) for part, dtype in parts
        )

    @cached_property
    def transposed(self) -> "Sparse":
        if self._unscaled is None:
            return Sparse(csr_array(self.matrix.T), self.device)
        original, factors = self._unscaled
        return original.transposed.scaled(factors.index_select(0, original._transposed_order))

    @cached_property
    def _transposed_order(self) -> Tensor:
        places = np.arange(self.matrix.nnz, dtype=self.matrix.indptr.dtype)
        numbered = csr_array((places, self.matrix.indices, self.matrix.indptr), shape=self.shape)
        return torch.as_tensor(numbered.tocsc().data, device=self.device)

    def scaled(self, factors: Tensor) -> "Sparse":
        """For products only: this matrix with each stored entry multiplied by its constant factor."""
        scaled = copy(self)
        vars(scaled).pop("transposed", None)
        scaled.values, scaled._unscaled = self.values * factors, (self, factors)
        return scaled

    def __getitem__(self, rows: np.ndarray) -> "Sparse":
        return Sparse(self.matrix[rows], self.device)

    def __matmul__(self, dense: Tensor) -> Tensor:
        product: Any = _Product.apply(self, dense)
        return product

    def to_dense(self) -> Tensor:
        return torch.as_tensor(self.matrix.toarray(), dtype=torch.float32, device=self.device)


class _Product(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, sparse: Sparse, dense: Tensor) -> Tensor:
        ctx.sparse = sparse
        return embedding_bag(
            sparse.columns,
            dense.detach().contiguous(),  # only a detached table takes the fast kernel
            sparse.offsets,
            mode="sum",
            per_sample_weights=sparse.values,
            include_last_offset=True,
        )

    @staticmethod
    def backward(ctx: Any, *gradients: Tensor) -> tuple[None, Tensor]:
        return None, ctx.sparse.transposed @ gradients[0]


Features = Tensor | Sparse


def take(features: Any, rows: np.ndarray) -> Any:
    """`features[rows]`, several times faster for a tensor."""
    if isinstance(features, Sparse):
        return features[rows]
    return features.index_select(0, torch.as_tensor(rows, device=features.device))


def shape_of(matrix: Any) -> tuple[int, int]:
    """SciPy declares a sparse array's shape as optional."""
    return matrix.shape


def squared_lengths(x: np.ndarray | csr_array) -> np.ndarray:
    """Of each row."""
    return np.einsum("ij,ij->i", x, x) if isinstance(x, np.ndarray) else x.power(2).sum(axis=1)


def features_of(x: np.ndarray | csr_array, device: torch.device) -> Features:
    """`x` in whichever form multiplies faster: sparse, float32, or bfloat16 if it is wide."""
    dtype = fast_dtype(device) if shape_of(x)[1] >= _WIDE else torch.float32
    filled = np.count_nonzero(x) if isinstance(x, np.ndarray) else x.nnz
    if filled <= _DENSE_ABOVE[dtype] * np.prod(shape_of(x)):
        return Sparse(csr_array(x), device)
    dense = np.require(x, np.float32, ["C", "W"]) if isinstance(x, np.ndarray) else x.toarray()
    return torch.as_tensor(dense, dtype=dtype, device=device)


def fast_dtype(device: torch.device) -> torch.dtype:
    """bfloat16 on a CPU with instructions for it, which multiply four times as fast. Weights stay float32."""
    capabilities = getattr(torch.cpu, "get_capabilities", dict)()
    return torch.bfloat16 if device.type == "cpu" and capabilities.get("avx512_bf16") else torch.float32
