"""Columns that give the label away."""

import numpy as np
from scipy.sparse import csr_array

from ...core.errors import brief
from .columns import Feature

_ROWS = 10_000
_SUSPICIOUS = 0.98


def leak_notes(features: list[Feature], labels: np.ndarray) -> list[str]:
    """Guess half of the labels from one column and the other half. Each class counts equally."""
    rows = np.random.default_rng(0).permutation(np.flatnonzero(labels >= 0))[:_ROWS]
    seen, asked = rows[::2], rows[1::2]
    sizes = np.bincount(labels[asked])
    judged = sizes >= 5
    if judged.sum() < 2:
        return []
    notes = []
    for column, _, matrix in features:
        if column.kind == "vector":
            continue
        if column.kind in ("category", "text"):
            guesses = _by_token(csr_array(matrix[seen]), labels[seen], csr_array(matrix[asked]))
        else:
            known, wanted = (_on_a_line(matrix[part], column.flags_blanks) for part in (seen, asked))
            guesses = _by_nearest(known, labels[seen], wanted)
        right = np.bincount(labels[asked], guesses == labels[asked])
        if (score := (right[judged] / sizes[judged]).mean()) >= _SUSPICIOUS:
            notes.append(
                f"Warning: {brief(column.name)} alone predicts the label almost perfectly ({score:.1%}). "
                "If it is not known when you need the prediction, pass it to --ignore."
            )
    return notes


def _on_a_line(matrix: np.ndarray | csr_array, flags_blanks: bool) -> np.ndarray:
    """The value, with blanks far from every other."""
    dense = (matrix if isinstance(matrix, np.ndarray) else matrix.toarray()).astype(np.float64)
    return np.where(dense[:, -1] > 0, 1e40, dense[:, 0]) if flags_blanks else dense[:, 0]


def _by_nearest(known: np.ndarray, labels: np.ndarray, wanted: np.ndarray) -> np.ndarray:
    values, first = np.unique(known, return_index=True)
    return labels[first][np.searchsorted((values[1:] + values[:-1]) / 2, wanted)]


def _by_token(known: csr_array, labels: np.ndarray, wanted: csr_array) -> np.ndarray:
    """The class of the row's most telling category or word."""
    counts = (known.T @ csr_array((np.ones(len(labels)), (np.arange(len(labels)), labels)))).toarray()
    return (wanted @ (counts / (counts.sum(1, keepdims=True) + 1)) ** 8).argmax(1)
