"""Many strings in two flat arrays, so that they can be memory-mapped."""

from collections.abc import Iterable, Iterator
from functools import cached_property
from typing import Self

import numpy as np


class Strings:
    """String `i` is the UTF-8 in `data[offsets[i]:offsets[i + 1]]`; `data` is uint8 and `offsets` int64."""

    def __init__(self, data: np.ndarray, offsets: np.ndarray) -> None:
        self.data, self.offsets = data, offsets

    @cached_property
    def _views(self) -> tuple[memoryview, memoryview]:
        """They are quicker to index than arrays, but slow to make."""
        return self.data.data, self.offsets.data

    @classmethod
    def of(cls, strings: Iterable[str]) -> Self:
        encoded = [text.encode() for text in strings]
        offsets = np.zeros(len(encoded) + 1, np.int64)
        np.cumsum(np.fromiter(map(len, encoded), np.int64, len(encoded)), out=offsets[1:])
        return cls(np.frombuffer(b"".join(encoded), np.uint8), offsets)

    def part(self, span: slice) -> "Strings":
        return Strings(self.data, self.offsets[span.start : span.stop + 1])

    def __len__(self) -> int:
        return len(self.offsets) - 1

    def __getitem__(self, index: int) -> str:
        return str(self.raw(index), "utf-8")

    def __iter__(self) -> Iterator[str]:
        return map(self.__getitem__, range(len(self)))

    def raw(self, index: int) -> memoryview:
        data, offsets = self._views
        return data[offsets[index] : offsets[index + 1]]
