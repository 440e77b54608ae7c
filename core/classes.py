"""Rows of probabilities, as answers show them."""

from typing import Any

import numpy as np
import orjson

from .compiled.texts import PADDING, write_predictions
from .strings import Strings


class Classes:
    def __init__(self, names: list[str]) -> None:
        self.names = names
        self._keys = Strings.of(f"{orjson.dumps(name).decode()}:" for name in names)

    def shown(self, probabilities: np.ndarray, top_k: int | None) -> list[tuple[str, float, dict[str, Any]]]:
        """Each row's label, confidence and probabilities by class."""
        names, shown = self.names, []
        for row in probabilities.tolist():
            confidence, pairs = max(row), self.ranked(row)[:top_k] if top_k else zip(names, row, strict=False)
            shown.append((names[row.index(confidence)], confidence, dict(pairs)))
        return shown

    def ranked(self, row: list[float]) -> list[tuple[str, float]]:
        return sorted(zip(self.names, row, strict=False), key=lambda item: -item[1])

    def written(
        self, probabilities: np.ndarray, used: np.ndarray, ids: Strings, ending: bytes
    ) -> tuple[bytes, list[int], list[int]]:
        """Plain predictions as JSON, each closed by `ending`; where each one ends; and each winning class."""
        table, keys = orjson.dumps(probabilities, option=orjson.OPT_SERIALIZE_NUMPY) + PADDING, self._keys
        found = np.empty((2, len(used)), np.int64)
        text = write_predictions(
            table, probabilities, used, ids.data, ids.offsets, keys.data, keys.offsets, ending, found
        )
        ends, winners = found.tolist()
        return text.tobytes(), ends, winners
