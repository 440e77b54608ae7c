"""A column of vectors, dense or sparse."""

import numpy as np
import polars as pl
from scipy.sparse import csr_array

from ...core.encoding.values import parse_vector
from .cells import attempt, parsed, sample_of
from .kinds import is_sparse
from .table import Table

Matrix = np.ndarray | csr_array


def width_of(matrix: Matrix) -> int:
    return matrix.shape[1]  # pyright: ignore[reportOptionalSubscript]


def read_vectors(table: Table, name: str, length: int | None, hint: str = "") -> tuple[Matrix, np.ndarray]:
    """float32 [rows, length] with zeros for blanks, and which rows are blank."""
    cells = table.frame[name]
    if is_sparse(cells.dtype):
        return _sparse(table, name, length), cells.is_null().to_numpy()
    if isinstance(cells.dtype, pl.Array):
        cells = cells.arr.to_list()
    if isinstance(cells.dtype, pl.List) and cells.dtype.inner.is_numeric():
        blank, filled = cells.is_null().to_numpy(), cells.drop_nulls()
        lengths = filled.list.len()
        length = length or _commonest(lengths.to_numpy())
        matrix = np.zeros((len(cells), length), np.float32)
        wrong = (lengths != length).to_numpy()
        if len(filled) and not wrong.any():
            matrix[~blank] = filled.cast(pl.Array(pl.Float32, length)).to_numpy()
            wrong = ~np.isfinite(matrix[~blank]).all(1)
        if wrong.any():
            row = int(np.flatnonzero(~blank)[wrong.argmax()])
            raise table.fault(row, name, f"a list of {length} finite numbers{hint}")
        return matrix, blank

    if length is None:
        vectors = (attempt(parse_vector, value) for value in sample_of(cells.cast(pl.String, strict=False)))
        length = _commonest([len(each) for each in vectors if each is not None])
    matrix, blank = np.zeros((len(cells), length), np.float32), np.zeros(len(cells), bool)
    for row, vector in enumerate(parsed(table, name, cells, lambda value: parse_vector(value, length), hint)):
        if vector is None:
            blank[row] = True
        else:
            matrix[row] = vector
    return matrix, blank


def _commonest(lengths: np.ndarray | list[int]) -> int:
    return max(1, int(np.bincount(np.array(lengths, np.int64), minlength=1).argmax()))


def _sparse(table: Table, name: str, length: int | None) -> csr_array:
    cells = table.frame[name]
    sizes, indices, values = (cells.struct.field(field) for field in ("size", "indices", "values"))
    width = length or int(sizes.cast(pl.Int64, strict=False).fill_null(0).to_numpy().max(initial=1))
    expected = f"size {width}, distinct indices below that, and a finite value for each"
    if indices.dtype != pl.List or values.dtype != pl.List:
        raise table.fault(0, name, expected)
    counts = indices.list.len().fill_null(0)
    wrong = (sizes.cast(pl.Int64, strict=False) != width) | (counts != values.list.len().fill_null(0))
    if wrong.any():
        raise table.fault(wrong.arg_true()[0], name, expected)
    indptr = np.concatenate(([0], np.cumsum(counts.to_numpy(), dtype=np.int64)))
    places = indices.filter(counts > 0).explode().cast(pl.Int32, strict=False).fill_null(-1).to_numpy()
    data = values.filter(counts > 0).explode().cast(pl.Float32, strict=False).to_numpy()
    places, data = places[: indptr[-1]].copy(), data[: indptr[-1]].copy()
    if len(bad := np.flatnonzero((places < 0) | (places >= width) | ~np.isfinite(data))):
        raise table.fault(int(np.searchsorted(indptr, bad[0], "right")) - 1, name, expected)
    matrix = csr_array((data, places, indptr.astype(np.int32)), shape=(len(cells), width))
    matrix.sum_duplicates()
    if len(bad := np.flatnonzero(np.diff(matrix.indptr) != counts.to_numpy())):
        raise table.fault(int(bad[0]), name, expected)
    return matrix
