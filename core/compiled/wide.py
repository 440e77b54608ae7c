"""Several bytes in one instruction. Nothing checks that they all exist; places must not be negative."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.cpython.unsafe import numbers
from numba.extending import intrinsic

WIDE = 32
_BYTES = ir.VectorType(ir.IntType(8), WIDE)


def spread(builder: Any, value: Any, count: int) -> Any:
    """A vector of `count` copies of `value`."""
    first = builder.insert_element(ir.VectorType(value.type, count)(None), value, ir.IntType(32)(0))
    return builder.shuffle_vector(first, first, ir.VectorType(ir.IntType(32), count)(None))


def _address(context: Any, builder: Any, kind: Any, place: Any, of: Any) -> Any:
    array, at = place
    first = builder.gep(context.make_array(kind)(context, builder, array).data, [at])
    return builder.bitcast(first, of.as_pointer())


def _word(_: Any, text: Any, at: Any) -> Any:
    """The eight bytes of `text` from `at`, as a little-endian uint64."""

    def build(context: Any, builder: Any, _: Any, given: Any) -> Any:
        return builder.load(_address(context, builder, text, given, ir.IntType(64)), align=1)

    return types.uint64(text, types.uint64), build


def _matches(_: Any, text: Any, at: Any, byte: Any) -> Any:
    """A bit for each of the `WIDE` bytes of `text` from `at`, set where it equals `byte`."""

    def build(context: Any, builder: Any, _: Any, given: Any) -> Any:
        found = builder.load(_address(context, builder, text, given[:2], _BYTES), align=1)
        wanted = spread(builder, given[2], WIDE)
        bits = builder.bitcast(builder.icmp_unsigned("==", found, wanted), ir.IntType(WIDE))
        return builder.zext(bits, ir.IntType(64))

    return types.uint64(text, types.uint64, types.uint8), build


def _copy_wide(_: Any, out: Any, to: Any, text: Any, at: Any) -> Any:
    """out[to : to + WIDE] = text[at : at + WIDE]"""

    def build(context: Any, builder: Any, _: Any, given: Any) -> None:
        found = builder.load(_address(context, builder, text, given[2:], _BYTES), align=1)
        builder.store(found, _address(context, builder, out, given[:2], _BYTES), align=1)

    return types.none(out, types.uint64, text, types.uint64), build


def _prefetch(_: Any, array: Any, at: Any) -> Any:
    """Start to bring the element `at` of the flattened `array` into the cache. Any place is harmless."""

    def build(context: Any, builder: Any, _: Any, given: Any) -> None:
        address, number = _address(context, builder, array, given, ir.IntType(8)), ir.IntType(32)
        kind = ir.FunctionType(ir.VoidType(), [address.type, number, number, number])
        hint = builder.module.declare_intrinsic("llvm.prefetch.p0", fnty=kind)
        builder.call(hint, [address, number(0), number(3), number(1)])

    return types.none(array, types.int64), build


word: Any = intrinsic(_word)
matches: Any = intrinsic(_matches)
copy_wide: Any = intrinsic(_copy_wide)
prefetch: Any = intrinsic(_prefetch)
trailing_zeros: Any = numbers.trailing_zeros
