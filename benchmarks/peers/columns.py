"""Raw columns to a model's numbers, as its user would write it: for clean values, with no checks."""

from collections.abc import Callable
from datetime import datetime
from math import cos, sin, tau
from typing import Any

import numpy as np

_PERIODS = (365.2425, 7.0, 1.0)


def encoder(columns: list[dict[str, Any]]) -> Callable[[dict[str, Any], np.ndarray], None]:
    """`encode(values, row)` fills a row of zeros, by the schema in a manifest. Only numbers may be blank."""
    plan, start = [], 0
    for column in columns:
        known = column.get("categories") or column.get("words") or ()
        size = len(known) or ((7 if column["timed"] else 5) if column["kind"] == "date" else 1)
        places = {word: place for place, word in enumerate(known, start)}
        plan.append((column["name"], column["kind"], start, size, places, column))
        start += size + column["flags_blanks"]

    def encode(values: dict[str, Any], row: np.ndarray) -> None:
        out = row.data
        for name, kind, start, size, places, column in plan:
            value = values[name]
            if value is None:
                out[start] = column["fill"]
                if column["flags_blanks"]:
                    out[start + size] = 1
            elif kind == "category":
                if (place := places.get(value.lower())) is not None:
                    out[place] = 1
            elif kind == "text":
                for word in value.lower().split():
                    if word in places:
                        out[places[word]] = 1
            elif kind == "date":
                out[start] = days = datetime.fromisoformat(value).timestamp() / 86400
                for place, period in zip(range(start + 1, start + size, 2), _PERIODS, strict=False):
                    angle = days % period / period * tau
                    out[place], out[place + 1] = sin(angle), cos(angle)
            else:
                out[start] = value

    return encode
