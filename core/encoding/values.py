"""One raw value, from JSON or as a file spells it, to what it means.

Each parser gives None for a blank. For a bad value it raises `Expected`, and its caller says where that was.
"""

import re
import unicodedata
from array import array
from typing import Any

import numpy as np
import orjson

from ..contract import FLOAT32_MAX
from .schema import DecimalMark

MAX_VALUE_LENGTH = 1000
"""In characters, for anything but text and vectors."""

MISSING = frozenset({"?", "n/a", "#n/a", "<na>", "nan", "null", "\\n"})
"""How files spell a missing value of any kind, in lower case."""

BLANKS = MISSING | {"", "-", "--", ".", "na", "nat", "none"}
"""How files spell a missing number, boolean, date or vector, in lower case."""

BOOLEANS = dict.fromkeys(["true", "t", "yes", "y"], True) | dict.fromkeys(["false", "f", "no", "n"], False)

_DIGITS = {
    mark: re.compile(
        rf"(?:[1-9][0-9]{{0,2}}(?:[{group} '\u2019][0-9]{{2,3}})*[{group} '\u2019][0-9]{{3}}"
        rf"|[0-9]+|(?=[{point}][0-9]))"
        rf"(?:[{point}][0-9]*)?(?:[eE][-+]?[0-9]+)?"
    )
    for mark, point, group in [("point", ".", ","), ("comma", ",", ".")]
}
_PLAIN = {"point": str.maketrans("", "", ", '\u2019"), "comma": str.maketrans(",", ".", ". '\u2019")}
_WHOLE = re.compile(r"(-?[0-9]+)\.0+")


class Expected(ValueError):
    """Its text completes the sentence "found X, expected ..."."""


def tidy(text: str) -> str:
    """Without outer spaces, and with one spelling for accents and full-width forms."""
    if len(text) > MAX_VALUE_LENGTH:
        raise Expected(f"at most {MAX_VALUE_LENGTH:,} characters")
    return unicodedata.normalize("NFKC", text).strip(" \t\r\n\0")


def parse_number(value: Any, decimal: DecimalMark = "point", unit: str = "") -> float | None:
    if isinstance(value, str):
        value = _spelled_number(tidy(value), decimal, unit)
    elif isinstance(value, np.integer | np.floating):
        value = value.item()
    if value is None:
        return None
    if isinstance(value, bool) or not isinstance(value, int | float):
        raise Expected("a number")
    if not -FLOAT32_MAX <= value <= FLOAT32_MAX:
        raise Expected("a finite number that fits float32")
    return float(value)


def _spelled_number(text: str, decimal: DecimalMark, unit: str) -> float | None:
    if text.lower() in BLANKS:
        return None
    text = text.replace("\u2212", "-")
    if unit:
        text = text.replace(unit, "", 1).strip()
    negative = True
    if text[:1] == "(" and text[-1] == ")":
        text = text[1:-1]
    elif text[:1] == "-":
        text = text[1:]
    elif text[-1:] == "-":
        text = text[:-1]
    else:
        text, negative = text.removeprefix("+"), False
    text = text.strip()
    if not _DIGITS[decimal].fullmatch(text):
        if text.lower() in ("inf", "infinity"):
            return float("inf")
        raise Expected("a number" if decimal == "point" else "a number with a decimal comma")
    number = float(text.translate(_PLAIN[decimal]))
    return -number if negative else number


def parse_boolean(value: Any) -> bool | None:
    if isinstance(value, str):
        text = tidy(value).lower()
        if text in BLANKS:
            return None
        value = BOOLEANS.get(text, {"0": 0, "1": 1, "0.0": 0, "1.0": 1}.get(text, text))
    if value is None:
        return None
    if isinstance(value, int | float | np.bool_ | np.number) and value in (0, 1):
        return bool(value)
    raise Expected("true or false")


def parse_category(value: Any) -> str | None:
    """One key for all spellings of a category: "Red." and " red", or 3, 3.0 and "3". "NA" is a category."""
    if value is None:
        return None
    if isinstance(value, float | np.floating):
        parse_number(value)
    elif not isinstance(value, str | int | np.integer | np.bool_):
        raise Expected("a category: text, a number or a boolean")
    key = " ".join(tidy(str(value)).casefold().split())
    whole = _WHOLE.fullmatch(key)
    return whole[1] if whole else key.rstrip(". ") or key or None


def parse_vector(value: Any, length: int | None = None) -> np.ndarray | None:
    """float32 from a list, or text like "[1, 2]" or "1 2"; with `length`, from indices and values too."""
    if value is None or (isinstance(value, str) and value.strip().lower() in BLANKS):
        return None
    if isinstance(value, dict) and length is not None:
        return _sparse_vector(value, length)
    expected = Expected("a list of numbers" if length is None else f"a list of {length} numbers")
    try:
        if isinstance(value, str):
            value = _spelled_vector(value.strip())
        elif isinstance(value, np.ndarray):
            value = value.tolist()
        if not isinstance(value, list | tuple) or bool in set(map(type, value)):
            raise expected
        vector = np.frombuffer(array("f", value), np.float32)
    except (TypeError, ValueError, OverflowError):
        raise expected from None
    if length is not None and len(vector) != length:
        raise Expected(f"a list of {length} numbers, not {len(vector)}")
    if not np.isfinite(vector).all():
        raise Expected("finite numbers that fit float32")
    return vector


def _spelled_vector(text: str) -> Any:
    try:
        return orjson.loads(text if text[0] == "[" else f"[{text}]")
    except orjson.JSONDecodeError:
        return [float(part) for part in re.split(r"\s*[,;|]\s*|\s+", text.strip("[](){} \n"))]


def _sparse_vector(value: dict[str, Any], length: int) -> np.ndarray:
    indices, numbers = value.get("indices"), value.get("values")
    if not (
        isinstance(indices, list)
        and isinstance(numbers, list)
        and value.get("size", length) == length
        and all(type(index) is int and 0 <= index < length for index in indices)
        and len(set(indices)) == len(indices)
    ):
        raise Expected(f"distinct indices below {length}, and their values")
    vector = np.zeros(length, np.float32)
    vector[indices] = parse_vector(numbers, len(indices))
    return vector
