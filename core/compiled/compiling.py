"""How this package's functions are compiled."""

from collections.abc import Callable
from typing import Any

from numba import njit, types
from numba.cpython.unsafe import numbers
from numba.extending import intrinsic

BYTES = types.Bytes(types.uint8, 1, "C", readonly=True)
# No flag that lets the compiler assume finite values: an overflow must reach the output.
_OPTIONS: dict[str, Any] = {
    "error_model": "numpy",
    "fastmath": {"contract", "reassoc"},
    "no_cfunc_wrapper": True,
}


def given(kind: Any, dimensions: int = 1) -> Any:
    """The type of an array that is only read."""
    return types.Array(kind, dimensions, "C", readonly=True)


def entry(*arguments: Any) -> Callable[[Callable[..., Any]], Any]:
    """Called from Python. Compiled at its first import and read from disk after, so that no request waits."""
    return njit(arguments, cache=True, **_OPTIONS)


def inner(function: Callable[..., Any]) -> Any:
    """Called from compiled code only. It can't make an array, and so need not count references to any."""
    options: dict[str, Any] = _OPTIONS | {"no_cpython_wrapper": True, "_nrt": False, "forceinline": True}
    return njit(**options)(function)


def _word(_: Any, text: Any, at: Any) -> Any:
    """The eight bytes of `text` from `at`, which must all exist, as a little-endian uint64."""

    def load(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        first = builder.gep(context.make_array(text)(context, builder, arguments[0]).data, [arguments[1]])
        return builder.load(
            builder.bitcast(first, context.get_value_type(types.uint64).as_pointer()), align=1
        )

    return types.uint64(text, at), load


word: Any = intrinsic(_word)
trailing_zeros: Any = numbers.trailing_zeros
