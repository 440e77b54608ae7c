"""Raw feature values to numbers of a size that a network learns from. It is exported with the student."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import torch
from scipy.sparse import csc_array, csr_array, hstack
from scipy.stats import kurtosis
from torch import Tensor, nn

_SAMPLE = 20_000
_HEAVY = 12
"""A column is heavy-tailed if a value lies this many typical distances from the centre."""
_FARTHEST = 1e9
"""Tables use the largest float to mean a missing value, and it would overflow."""
_WORDLIKE = (1e-3, 10)
"""The range in which the typical non-zero entry of a column of word counts or tf-idf weights lies."""


@dataclass(frozen=True)
class Scaling:
    """Column j becomes `(x - centre[j]) * scale[j]`. Indicators and word counts stay as they are.

    A heavy-tailed column is zeroed instead, and `asinh((x - a) * b) * c + d`, which is linear near `a` and
    logarithmic far from it, is appended after the last column. A column that is mostly zero is never
    shifted, so sparse features stay sparse.
    """

    centre: np.ndarray
    scale: np.ndarray
    heavy: np.ndarray
    """The heavy-tailed columns."""
    curves: np.ndarray
    """float32 [4, len(heavy)]: a, b, c and d."""

    @classmethod
    def fit(cls, x: np.ndarray | csr_array) -> Self:
        width = x.shape[1]  # pyright: ignore[reportOptionalSubscript]
        centre, scale = np.zeros(width, np.float32), np.ones(width, np.float32)
        heavy, curves = [], []
        raw = _raw_columns(x)
        block = csc_array(x[:, raw]) if isinstance(x, csr_array) else None
        for place, column in enumerate(raw):
            values = (x[:, column] if block is None else block[:, [place]].toarray()[:, 0]).astype(np.float64)
            shift = 2 * int(np.count_nonzero(values)) >= len(values)
            if values.min() == values.max():
                scale[column] = 0
            elif (curve := _curve(values, shift)) is not None:
                scale[column] = 0
                heavy.append(column)
                curves.append(curve)
            else:
                centre[column], scale[column] = _standardise(values, shift)
        return cls(centre, scale, np.array(heavy, np.int64), np.array(curves, np.float32).reshape(-1, 4).T)

    @property
    def changed(self) -> np.ndarray:
        return np.flatnonzero((self.centre != 0) | (self.scale != 1))

    def apply(self, x: np.ndarray | csr_array) -> np.ndarray | csr_array:
        changed = self.changed
        if not len(changed):
            return x
        if isinstance(x, np.ndarray):
            return Scaler(self)(torch.tensor(x)).numpy()
        # Only the columns that change are made dense, a few at a time.
        kept = np.setdiff1d(np.arange(len(self.scale)), changed)
        blocks, places, columns = [x[:, kept]], [kept], csc_array(x)
        for part in np.array_split(changed, len(changed) // 32 + 1):
            curves = np.flatnonzero(np.isin(self.heavy, part))
            heavy = np.searchsorted(part, self.heavy[curves])
            scaling = Scaling(self.centre[part], self.scale[part], heavy, self.curves[:, curves])
            blocks.append(csr_array(scaling.apply(columns[:, part].toarray())))
            places += [part, len(self.scale) + curves]
        scaled = csr_array(hstack(blocks, format="csr"))[:, np.argsort(np.concatenate(places))]
        return csr_array(scaled.sorted_indices())


class Scaler(nn.Module):
    """`Scaling` on a dense batch. It has no operation that the data doesn't need."""

    def __init__(self, scaling: Scaling) -> None:
        super().__init__()
        self.centre, self.scale = torch.tensor(scaling.centre), torch.tensor(scaling.scale)
        self.heavy, self.curves = torch.tensor(scaling.heavy), [torch.tensor(row) for row in scaling.curves]
        self.shifts, self.scales = bool(scaling.centre.any()), bool((scaling.scale != 1).any())

    def forward(self, x: Tensor) -> Tensor:
        scaled = x - self.centre if self.shifts else x
        scaled = scaled * self.scale if self.scales else scaled
        if not len(self.heavy):
            return scaled
        a, b, c, d = self.curves
        distances = ((x.index_select(1, self.heavy) - a) * b).clamp(-_FARTHEST, _FARTHEST)
        return torch.cat([scaled, torch.asinh(distances) * c + d], dim=1)


def _raw_columns(x: np.ndarray | csr_array) -> np.ndarray:
    """The columns that are neither indicators nor like word counts."""
    nodes, width = x.shape  # pyright: ignore[reportGeneralTypeIssues]
    if isinstance(x, csr_array):
        filled, ones, squares = (
            np.bincount(x.indices, values, width)
            for values in (x.data != 0, x.data == 1, np.square(x.data, dtype=np.float64))
        )
    else:
        filled, ones = (x != 0).sum(axis=0), (x == 1).sum(axis=0)
        squares = np.einsum("ij,ij->j", x, x, dtype=np.float64)
    typical = np.sqrt(squares / np.maximum(filled, 1))
    wordlike = (2 * filled < nodes) & (_WORDLIKE[0] <= typical) & (typical <= _WORDLIKE[1])
    # Among many such columns, the few that are mostly filled or run high are just the commonest words.
    if wordlike.sum() >= 100:
        wordlike |= (
            (typical >= typical[wordlike].min()) & (typical <= typical[wordlike].max()) & (typical < 1)
        )
    return np.flatnonzero((ones < filled) & ~wordlike)


def _standardise(values: np.ndarray, shift: bool) -> tuple[float, float]:
    """The centre and the scale. Unshifted, the non-zero values get unit size, as an indicator's have."""
    if shift:
        return values.mean(), _inverse(values.std())
    return 0.0, _inverse(np.sqrt(np.mean(values[values != 0] ** 2)))


def _curve(values: np.ndarray, shift: bool) -> tuple[float, float, float, float] | None:
    """For a heavy-tailed column, the curve that leaves it the lighter tails: about its middle or its foot."""
    sample = values[:: len(values) // _SAMPLE + 1]
    middle = float(np.median(sample)) if shift else 0.0
    distances = np.abs(values - middle)
    typical = float(np.median(distances[distances > 0]))
    if distances.max() < _HEAVY * typical:
        return None
    a, b = middle, _inverse(typical)
    foot = float(np.quantile(sample, 0.001))
    if shift and len(above := sample[sample > foot]):
        steep = _inverse(np.quantile(above, 0.05) - foot)
        if kurtosis(np.arcsinh((sample - foot) * steep)) < kurtosis(np.arcsinh((sample - a) * b)):
            a, b = foot, steep
    centre, scale = _standardise(np.arcsinh(np.clip((values - a) * b, -_FARTHEST, _FARTHEST)), shift)
    return a, b, scale, -centre * scale


def _inverse(size: float) -> float:
    return float(1 / max(size, 1e-30))
