"""Dates as people write them. Nothing here depends on the machine's locale or time zone."""

import re
from datetime import UTC, date, datetime
from typing import Any

from .schema import DateOrder
from .values import BLANKS, Expected, tidy

_NAMES = "january february march april may june july august september october november december"
_MONTHS = {name[:end]: month for month, name in enumerate(_NAMES.split(), 1) for end in (3, 4, None)}
_SPELLED = re.compile(
    r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?"
    r"(\d{1,4}|[a-z]{3,9})(?:st|nd|rd|th)?([-/. 年]+)"
    r"(\d{1,2}|[a-z]{3,9})(?:st|nd|rd|th)?[-/., 月]+(\d{1,4})日?"
    r"(?:[t, ]+(\d{1,2})(:\d\d(?::\d\d(?:[.,]\d+)?)?) ?([ap]m)? ?(?:z|utc|gmt)? ?([-+]\d\d(?::?\d\d)?)?)?",
    re.ASCII,
)
_EPOCH = datetime(1970, 1, 1)
_EPOCH_UTC = _EPOCH.replace(tzinfo=UTC)
_A_DATE = "a date such as 2024-01-31"


class AmbiguousDate(Expected):
    """Day and month could be either way round."""


def parse_date(value: Any, order: DateOrder | None = None) -> datetime | None:
    if value is None or isinstance(value, datetime):
        return value
    if not isinstance(value, str | int | date):
        raise Expected(_A_DATE)
    text = tidy(str(value))
    # fromisoformat takes any character between date and time, and so would take many long numbers.
    if len(text) == 8 or text[4:5] == "-" or text[8:9] == "T":
        try:
            return datetime.fromisoformat(text)
        except ValueError:
            pass
    text = text.lower()
    if text in BLANKS:
        return None
    match = _SPELLED.fullmatch(text)
    if not match:
        raise Expected(_A_DATE)
    first, separator, second, third, hour, rest, half, offset = match.groups()
    try:
        year, month, day = _calendar(first, second, third, order or ("dmy" if "." in separator else None))
        hours = int(hour or 0) % 12 + 12 * (half == "pm") if half else int(hour or 0)
        return datetime.fromisoformat(f"{year:04}-{month:02}-{day:02}T{hours:02}{rest or ''}{offset or ''}")
    except AmbiguousDate:
        raise
    except (KeyError, ValueError):
        raise Expected(
            {"dmy": "a date, day first", "mdy": "a date, month first", None: _A_DATE}[order]
        ) from None


def _calendar(first: str, second: str, third: str, order: DateOrder | None) -> tuple[int, int, int]:
    """Year, month and day."""
    if first.isdecimal() and len(first) == 4:
        return int(first), _MONTHS.get(second) or int(second), int(third)
    if len(third) not in (2, 4):
        raise ValueError(third)
    year = int(third)
    if len(third) == 2:
        year += 2000 if year < 69 else 1900
    if first.isalpha():
        return year, _MONTHS[first], int(second)
    if second.isalpha():
        return year, _MONTHS[second], int(first)
    one, two = int(first), int(second)
    if order is None and one != two and 1 <= min(one, two) <= max(one, two) <= 12:
        raise AmbiguousDate(f"{_A_DATE}, since this one reads both day first and month first")
    day_first = order == "dmy" if order else one > 12
    return (year, two, one) if day_first else (year, one, two)


def days_of(moment: datetime) -> float:
    """Days since 1970. A time without a zone counts as UTC."""
    return (moment - (_EPOCH_UTC if moment.tzinfo else _EPOCH)).total_seconds() / 86400
