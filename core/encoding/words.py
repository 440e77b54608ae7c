"""Free text in any script to its words.

The ranges are spelled out, rather than taken from Unicode's classes, so that they never move under a bundle.
"""

import re
import unicodedata
from typing import Any

from .values import MISSING, Expected, parse_category

MAX_TEXT_LENGTH = 100_000

_MISSING = MISSING | {"na"}
_PUNCTUATION = (
    r"\x00-\x2f\x3a-\x40\x5b-\x60\x7b-\xbf\xd7\xf7\u060c\u061b\u061f\u06d4\u0964\u0965"
    r"\u2000-\u206f\u3000-\u3004\u3008-\u303f\u30fb\ud800-\udfff\ufe00-\ufe0f\ufeff"
)
_SYMBOLS = r"\u20a0-\u20cf\u2190-\u2bff\U0001f000-\U0001faff"
# Thai, Lao, Tibetan, Myanmar, Khmer, kana, Han and Hangul: spaces there don't mark off words.
_UNSPACED = (
    r"\u0e00-\u109f\u1780-\u17ff\u3005-\u3007\u3040-\u30fa\u30fc-\u30ff\u3400-\u9fff\uac00-\ud7af"
    r"\U00020000-\U0003ffff"
)
_ASCII_WORD = re.compile(r"[a-z0-9]+")
_WORD = re.compile(rf"([{_UNSPACED}]+)|([{_SYMBOLS}]|[^{_PUNCTUATION}{_SYMBOLS}{_UNSPACED}]+)")


def parse_words(value: Any) -> list[str] | None:
    """In lower case, or None for a blank. An unspaced script gives its characters and their pairs."""
    if not isinstance(value, str):
        if isinstance(value, list) and all(isinstance(tag, str | None) for tag in value):
            return parse_words(" ".join(filter(None, value)))
        try:
            return parse_words(parse_category(value) or "")
        except Expected:
            raise Expected("text") from None
    if len(value) > MAX_TEXT_LENGTH:
        raise Expected(f"at most {MAX_TEXT_LENGTH:,} characters")
    if not value or value.isspace() or (len(value) <= 4 and value.lower() in _MISSING):
        return None
    if value.isascii():
        return _ASCII_WORD.findall(value.lower())
    words = []
    for run, word in _WORD.findall(unicodedata.normalize("NFKC", value).casefold()):
        words += [word] if word else [*run, *map(str.__add__, run, run[1:])]
    return words
