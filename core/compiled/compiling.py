"""How this package's functions are compiled."""

from collections.abc import Callable
from typing import Any

from numba import njit

# No flag that lets the compiler assume finite values: an overflow must reach the output.
_OPTIONS: dict[str, Any] = {
    "error_model": "numpy",
    "fastmath": {"contract", "reassoc"},
    "no_cfunc_wrapper": True,
}


def entry(*arguments: Any, nogil: bool = False) -> Callable[[Callable[..., Any]], Any]:
    """Called from Python. Compiled at its first import and read from disk after, so that no request waits."""
    return njit(arguments, cache=True, nogil=nogil, **_OPTIONS)


def inner(function: Callable[..., Any]) -> Any:
    """Called from compiled code only, which saves compiling a wrapper."""
    return njit(no_cpython_wrapper=True, **_OPTIONS)(function)
