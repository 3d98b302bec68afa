"""How often items occur together, and the main directions in that.

With X the 0/1 matrix of rows by items, the counts are XᵀX. That matrix is made only for a small
catalogue. For any other, it is enough to multiply by X and then by Xᵀ.
"""

from collections.abc import Callable
from functools import cached_property

import numpy as np
import scipy.sparse
import torch
from torch import Tensor
from torch.nn import functional as F

from kgrec.data.histories import Histories
from kgrec.data.ragged import batches_by_size, pointers, spans

MAX_CELLS = 1 << 27  # in the axes that a model keeps: half a gigabyte
_STRETCH = 16
_SMALL = 4096  # items whose counts may be held: 64 MB
_EXACT = 2048  # up to this size, the full decomposition is as quick as an approximate one
_SPARSE_COST = 8  # of a cell of X, in cells of the counts, making those included
_AT_ONCE = 1 << 16  # rows of X


class Cooccurrence:
    def __init__(
        self,
        train: Histories,
        items: int,
        *,
        nearby: bool,
        stride: int = 4,
        weight: Tensor | None = None,
    ) -> None:
        """The rows of X are whole histories or, if `nearby`, overlapping stretches of them.

        Whole histories may have a `weight` for each entry, in the place of 1.
        """
        train = train.to(torch.device("cpu"))
        start, length = _stretches(train, stride) if nearby else (train.ptr[:-1], train.lengths)
        item = train.item.to(torch.int32 if length.sum() < 2**31 else torch.int64)
        parts = batches_by_size(length, _AT_ONCE * _STRETCH)
        column = torch.cat([item.take(spans(start[rows], length[rows])[1]) for rows in parts])
        ptr = pointers(length).to(item.dtype)
        values = np.ones(len(column), np.float32) if weight is None else weight.numpy()
        cells = (values, column.numpy(), ptr.numpy())
        self.X = scipy.sparse.csr_array(cells, shape=(len(length), items))

    def axes(self, rank: int, exact_up_to: int = _EXACT) -> tuple[Tensor, Tensor]:
        """V and σ² for the largest singular values of X: exact, unless X is far larger."""
        X = self.X
        if min(X.shape) > max(2 * rank, exact_up_to):
            V, variance = _leading(self._times, X.shape[1], rank)
        elif X.shape[0] < X.shape[1]:
            variance, U = _eigen(torch.from_numpy((X @ X.T).toarray()))
            V = torch.from_numpy(X.T @ U[:, -rank:].numpy())
        else:
            variance, V = _eigen(self._counts)
        variance, V = variance[-rank:], V[:, -rank:]
        real = variance > 1e-6 * variance[-1]  # the rest is rounding error
        return F.normalize(V[:, real], dim=0), variance[real]

    @cached_property
    def _counts(self) -> Tensor:
        return torch.from_numpy((self.X.T @ self.X).toarray())

    def _times(self, basis: Tensor) -> Tensor:
        """XᵀX @ basis."""
        if len(basis) <= _SMALL and len(basis) ** 2 < _SPARSE_COST * self.X.nnz:
            return self._counts @ basis
        product, factor = torch.zeros(basis.shape), basis.contiguous().numpy()
        for first in range(0, self.X.shape[0], _AT_ONCE):
            rows = self.X[first : first + _AT_ONCE]
            product += torch.from_numpy(rows.T @ (rows @ factor))
        return product


def _eigen(gram: Tensor) -> tuple[Tensor, Tensor]:
    """Without the empty rows, on many of which LAPACK can fail to converge."""
    used = gram.diagonal().nonzero()[:, 0]
    values, vectors = torch.linalg.eigh(gram[used][:, used])
    return values, vectors.new_zeros(len(gram), len(used)).index_copy_(0, used, vectors)


def _stretches(histories: Histories, stride: int) -> tuple[Tensor, Tensor]:
    """Their first entries and lengths. Each entry is in equally many."""
    lead = _STRETCH - stride
    count = (histories.lengths + lead + stride - 1) // stride
    row, number = spans(torch.zeros_like(count), count)
    start = (number * stride - lead).clamp(min=0)
    return histories.ptr[row] + start, ((number + 1) * stride).minimum(
        histories.lengths[row]
    ) - start


def _leading(times: Callable[[Tensor], Tensor], size: int, rank: int) -> tuple[Tensor, Tensor]:
    """Eigenvectors and rising eigenvalues of a symmetric matrix, by subspace iteration."""
    # One start for every seed, or the error of the approximation would change the reasons.
    basis = torch.randn(size, rank, generator=torch.Generator().manual_seed(0))
    for _ in range(3):
        basis = torch.linalg.qr(times(basis)).Q
    values, rotation = torch.linalg.eigh(basis.T @ times(basis))
    return basis @ rotation, values
