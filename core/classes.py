"""Rows of probabilities, as answers show them."""

from collections.abc import Iterable
from itertools import pairwise
from typing import Any

import numpy as np
import orjson

from .compiled.texts import PADDING, label_columns
from .strings import Strings

_MANY = 256
"""From this many probabilities on, a Python object for each costs more than a compiled call."""


class Classes:
    def __init__(self, names: list[str]) -> None:
        self.names = names
        self._keys = Strings.of(
            f"{',' if at else '{'}{orjson.dumps(name).decode()}:" for at, name in enumerate(names)
        )

    def shown(
        self, probabilities: np.ndarray, top_k: int | None, as_json: bool
    ) -> Iterable[tuple[str, float, Any]]:
        """Each row's label, confidence and probabilities by class. `as_json` allows orjson's fragments."""
        names, shown = self.names, []
        if as_json and not top_k and probabilities.size >= _MANY:
            table = orjson.dumps(
                np.ascontiguousarray(probabilities, np.float64), option=orjson.OPT_SERIALIZE_NUMPY
            )
            data, offsets = label_columns(
                table + PADDING, self._keys.data, self._keys.offsets, len(probabilities)
            )
            text, winners = data.tobytes(), probabilities.argmax(1)
            return zip(
                map(names.__getitem__, winners.tolist()),
                probabilities[np.arange(len(winners)), winners].tolist(),
                [orjson.Fragment(text[start:stop]) for start, stop in pairwise(offsets.tolist())],
                strict=True,
            )
        for row in probabilities.tolist():
            confidence, pairs = max(row), self.ranked(row)[:top_k] if top_k else zip(names, row, strict=False)
            shown.append((names[row.index(confidence)], confidence, dict(pairs)))
        return shown

    def ranked(self, row: list[float]) -> list[tuple[str, float]]:
        return sorted(zip(self.names, row, strict=False), key=lambda item: -item[1])
