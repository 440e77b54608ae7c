"""Powers of two in plain float32 arithmetic, which loops can do on many numbers at once, unlike libm's."""

import math

import numpy as np

from .compiling import inner

_EXP = np.array([math.log(2) ** k / math.factorial(k) for k in range(7, -1, -1)], np.float32)
_LOG = np.array([2 / math.log(2) / k for k in (9, 7, 5, 3, 1)], np.float32)
"""Taylor series, highest term first: of 2^f, and of log2((1 + s) / (1 - s)) / s in s^2."""
_ROUNDER = np.float32(1.5 * 2**23 + 127)
"""Adding it leaves a whole number in the lowest bits, biased as an exponent is."""
_ROUNDER_BITS, _ROOT_HALF_BITS = _ROUNDER.view(np.int32), np.float32(0.5**0.5).view(np.int32)
_LOWEST, _ONE = np.float32(-127), np.float32(1)
TINY = np.finfo(np.float32).tiny
LOG2_E = np.float32(1 / math.log(2))


@inner
def exp2(value: np.float32) -> np.float32:
    """For values up to 0. The result is 0 below about `TINY`, and NaN for NaN."""
    value = _LOWEST if value < _LOWEST else value
    bits = np.float32(value + _ROUNDER).view(np.int32)
    fraction, total = value - np.float32(np.int32(bits - _ROUNDER_BITS)), _EXP[0]
    for k in range(1, len(_EXP)):
        total = total * fraction + _EXP[k]
    return total * np.int32(bits << 23).view(np.float32)


@inner
def log2(value: np.float32) -> np.float32:
    """For finite values from `TINY` up."""
    bits = np.float32(value).view(np.int32)
    whole = np.int32(np.int32(bits - _ROOT_HALF_BITS) >> 23)
    near_one = np.int32(bits - (whole << 23)).view(np.float32)
    s, total = (near_one - _ONE) / (near_one + _ONE), _LOG[0]
    for k in range(1, len(_LOG)):
        total = total * (s * s) + _LOG[k]
    return np.float32(whole) + s * total
