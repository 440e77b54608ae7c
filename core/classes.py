"""Rows of probabilities, as answers show them."""

from typing import Any

import numpy as np
import orjson

from .compiled.writing import PADDING, write_predictions
from .strings import Strings


class Classes:
    def __init__(self, names: list[str]) -> None:
        self.names = names
        keys = Strings.of(f"{orjson.dumps(name).decode()}:" for name in names)
        self._keys = keys.data.tobytes() + PADDING, keys.offsets

    def shown(self, probabilities: np.ndarray, top_k: int | None) -> list[tuple[str, float, dict[str, Any]]]:
        """Each row's label, confidence and probabilities by class."""
        names, shown = self.names, []
        for row in orjson.loads(_spelled(probabilities)):
            confidence, pairs = max(row), self.ranked(row)[:top_k] if top_k else zip(names, row, strict=False)
            shown.append((names[row.index(confidence)], confidence, dict(pairs)))
        return shown

    def ranked(self, row: list[float]) -> list[tuple[str, float]]:
        return sorted(zip(self.names, row, strict=False), key=lambda item: -item[1])

    def written(
        self, probabilities: np.ndarray, used: np.ndarray, top_k: np.ndarray, ids: Strings, ending: bytes
    ) -> tuple[np.ndarray, np.ndarray]:
        """Plain predictions as JSON, each closed by `ending`; and [where each ends, each winning class]."""
        table, found = _spelled(probabilities) + PADDING, np.empty((2, len(used)), np.int64)
        text = write_predictions(
            table, probabilities, used, top_k, ids.data, ids.offsets, *self._keys, ending, found
        )
        return text, found


def _spelled(probabilities: np.ndarray) -> bytes:
    """With the fewest digits that give back each float32."""
    return orjson.dumps(probabilities, option=orjson.OPT_SERIALIZE_NUMPY)
