"""A constant sparse matrix that multiplies tensors quickly, forwards and backwards."""

from functools import cached_property
from typing import Any

import numpy as np
import torch
from scipy.sparse import csr_array
from torch import Tensor
from torch.nn.functional import embedding_bag

DENSE_ABOVE = 0.15
"""The share of non-zero entries above which a dense product is the faster one."""


class Sparse:
    """`sparse @ tensor`, differentiable in the tensor.

    torch's sparse tensors transpose themselves on every backward pass. Here the transpose is made once,
    and both products are weighted embedding sums, which have tuned kernels on the CPU and on CUDA.
    """

    def __init__(self, matrix: csr_array, device: torch.device) -> None:
        self.matrix, self.device = matrix, device
        self.shape: tuple[int, int] = matrix.shape  # pyright: ignore[reportAttributeAccessIssue]
        self.offsets = torch.tensor(matrix.indptr, device=device)
        self.columns = torch.tensor(matrix.indices, dtype=self.offsets.dtype, device=device)
        self.values = torch.tensor(matrix.data, dtype=torch.float32, device=device)

    @cached_property
    def transposed(self) -> "Sparse":
        return Sparse(csr_array(self.matrix.T), self.device)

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


def features_of(x: np.ndarray | csr_array, device: torch.device) -> Features:
    """`x` in whichever form multiplies faster."""
    filled = np.count_nonzero(x) if isinstance(x, np.ndarray) else x.nnz
    if filled <= DENSE_ABOVE * np.prod(x.shape):
        return Sparse(csr_array(x), device)
    dense = np.require(x, np.float32, "CW") if isinstance(x, np.ndarray) else x.toarray()
    return torch.as_tensor(dense, dtype=torch.float32, device=device)
