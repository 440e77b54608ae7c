"""How this package's functions are compiled."""

import sys
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any
from zlib import crc32

from numba import njit, types

BYTES = types.Bytes(types.uint8, 1, "C", readonly=True)
_EDITION = crc32(b"".join(path.read_bytes() for path in sorted(Path(__file__).parent.glob("*.py"))))
# No flag that lets the compiler assume finite values: an overflow must reach the output.
_OPTIONS: dict[str, Any] = {
    "error_model": "numpy",
    "fastmath": {"contract", "reassoc"},
    "no_cfunc_wrapper": True,
}
_INNER: dict[str, Any] = _OPTIONS | {"no_cpython_wrapper": True, "_nrt": False}


def given(kind: Any, dimensions: int = 1) -> Any:
    """The type of an array that is only read."""
    return types.Array(kind, dimensions, "C", readonly=True)


@cache
def _tell_of_wait() -> None:
    if sys.stderr and sys.stderr.isatty():
        print("Compiling OneHop's kernels for this CPU, which is needed only once.", file=sys.stderr)


def entry(*arguments: Any) -> Callable[[Callable[..., Any]], Any]:
    """Called from Python. Compiled at its first import and read from disk after, so that no request waits."""

    def compiled(function: Callable[..., Any]) -> Any:
        # Numba's cache goes by name and watches one file, so it would miss a change to one that this calls.
        function.__qualname__ += f"_{_EDITION:x}"
        dispatcher = njit(arguments, cache=True, **_OPTIONS)(function)
        if dispatcher.stats.cache_misses:
            _tell_of_wait()
        return dispatcher

    return compiled


def inner(function: Callable[..., Any]) -> Any:
    """Called from compiled code only. It can't make an array, and so need not count references to any."""
    return njit(**_INNER, forceinline=True)(function)


def shared(function: Callable[..., Any]) -> Any:
    """As `inner`, but too long to be copied into each of its callers."""
    return njit(**_INNER)(function)
