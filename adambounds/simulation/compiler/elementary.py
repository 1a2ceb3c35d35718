"""The backend for traced code: elementary functions as branch-free series, good to a few ulps."""

import math
import struct
from collections.abc import Sequence
from fractions import Fraction
from typing import Any

from adambounds.arithmetic.backends import Backend, backend
from adambounds.problems.backends import to_float
from adambounds.simulation.compiler.simd import Code, Lanes

_ROUNDER = 1.5 * 2**52  # adding it rounds to an integer, which is left in the low bits
_LOG_2 = (math.log(2), 2.3190468138462996e-17)  # each constant as a sum of floats
_HALF_PI = (math.pi / 2, 6.123233995736766e-17, -1.4973849048591698e-33)


def _bits(number: float) -> int:
    return struct.unpack("q", struct.pack("d", number))[0]


def fma(x: Lanes, y: Any, z: Any) -> Lanes:
    return x.intrinsic("fma", y, z)


def polynomial(x: Lanes, coefficients: Sequence[float | Lanes]) -> Lanes:
    total = x.like(coefficients[-1])
    for coefficient in coefficients[-2::-1]:
        total = fma(total, x, coefficient)
    return total


def _economised(series: Sequence[float], reach: float, terms: int) -> list[float]:
    """Fewer terms that do as well on [0, reach]: all but the constant pass through a Chebyshev series."""
    tail = list(series[1:])
    while len(tail) >= terms:
        n = len(tail) - 1
        shifted = [(-4) ** k * n * math.comb(n + k, 2 * k) / (n + k) / reach**k for k in range(n + 1)]
        tail = [a - tail[n] * c / shifted[n] for a, c in zip(tail[:n], shifted, strict=False)]
    return [series[0], *tail]


def _taylor(first: int, sign: int) -> list[float]:
    return [sign**k / math.factorial(first + 2 * k) for k in range(12)]


# Polynomials in x**2, each good to about 2e-16 on its range of x.
_COS = _economised(_taylor(0, -1), (math.pi / 4) ** 2, 7)
_SIN_BY_X = _economised(_taylor(1, -1), (math.pi / 4) ** 2, 7)
_COSH_LESS_1_BY_X2 = _economised(_taylor(2, 1), (math.log(2) / 2) ** 2, 5)
_SINH_BY_X = _economised(_taylor(1, 1), (math.log(2) / 2) ** 2, 6)
_TWICE_ATANH_BY_X = _economised([2 / n for n in range(1, 25, 2)], (3 - math.sqrt(8)) ** 2, 8)


def _reduce(x: Lanes, period: Sequence[float]) -> tuple[Lanes, Lanes]:
    """x = k * period + rest: a word that ends in the integer k, and the rest."""
    shifted = fma(x, 1 / period[0], _ROUNDER)
    k = shifted - _ROUNDER
    for part in period:
        x = fma(k, -part, x)
    return shifted.reinterpreted(), x


def _two_to(k: Lanes, shift: int = 0) -> Lanes:
    return ((k + (1023 + shift)) << 52).reinterpreted()


def _at_most(x: Lanes, limit: float) -> Lanes:
    return x.code.where(x > limit, limit, x)  # keeps NaN


def _at_least(x: Lanes, limit: float) -> Lanes:
    return x.code.where(x < limit, limit, x)


def _exp_parts(x: Lanes) -> tuple[Lanes, Lanes, Lanes]:
    """k, cosh(r) - 1 and sinh(r), where x = k log 2 + r."""
    k, r = _reduce(x, _LOG_2)
    square = r * r
    return k, square * polynomial(square, _COSH_LESS_1_BY_X2), r * polynomial(square, _SINH_BY_X)


def exp(x: Lanes) -> Lanes:
    k, even, odd = _exp_parts(_at_least(_at_most(x, 710), -746))
    half = k >> 1  # two factors, so that the result can overflow and underflow gradually
    return (even + odd + 1) * _two_to(half) * _two_to(k - half)


def expm1(x: Lanes) -> Lanes:
    k, even, odd = _exp_parts(_at_least(_at_most(x, 710), -50))
    half = _two_to(k, -1)
    return fma(half, even + odd, half - 0.5) * 2


def _hyperbolic(x: Lanes) -> tuple[Lanes, Lanes]:
    """cosh and sinh of |x|, by the addition formulas, which lose nothing near 0."""
    k, even, odd = _exp_parts(_at_most(x.intrinsic("fabs"), 711))
    up, down = _two_to(k, -3), _two_to(0 - k.code.where(k < _bits(_ROUNDER + 60), k, 60), -3)
    cosh_k, sinh_k = up + down, up - down  # a quarter of each, to put off overflow
    return 4 * (fma(cosh_k, even, sinh_k * odd) + cosh_k), 4 * (fma(sinh_k, even, cosh_k * odd) + sinh_k)


def tanh(x: Lanes) -> Lanes:
    grown = expm1(_at_most(2 * x.intrinsic("fabs"), 50))
    return (grown / (grown + 2)).intrinsic("copysign", x)


def log(x: Lanes) -> Lanes:
    """x = 2**k m, and log m = 2 atanh((m - 1)/(m + 1)). A subnormal x is scaled up first."""
    where, subnormal = x.code.where, x < 2.0**-1022
    word = where(subnormal, x * 2.0**54, x).reinterpreted() + (_bits(1.0) - _bits(math.sqrt(0.5)))
    k = ((word >> 52) | _bits(2.0**52)).reinterpreted() - where(subnormal, 2.0**52 + 1077, 2.0**52 + 1023)
    m = ((word & (2**52 - 1)) + _bits(math.sqrt(0.5))).reinterpreted()
    s = (m - 1) / (m + 1)
    regular = fma(s, polynomial(s * s, _TWICE_ATANH_BY_X), k * _LOG_2[0])
    return where(x > 0, where(x < math.inf, regular, x), where(x >= 0, -math.inf, math.nan))


def log1p(x: Lanes) -> Lanes:
    """The second term makes up for the rounding of 1 + x."""
    grown = 1 + x
    lost = (x - (grown - 1)) / grown
    return log(grown) + x.code.where(lost.is_nan(), 0, lost)


def logcosh(x: Lanes) -> Lanes:
    """Beyond 20 the slope is 1, to the last bit."""
    size = x.intrinsic("fabs")
    near = _at_most(size, 20)
    grown = expm1(near)
    return size - near + log1p(grown * grown / (2 * grown + 2))


def _sine(x: Lanes, quarter_turns: int) -> Lanes:
    """NaN beyond 1e14, where neighbouring floats are a degree apart."""
    k, rest = _reduce(x, _HALF_PI)
    cos, sin = polynomial(rest * rest, _COS), rest * polynomial(rest * rest, _SIN_BY_X)
    k += quarter_turns
    signed = x.code.where((k & 1) > 0, cos, sin).reinterpreted() ^ (k >> 1 << 63)
    return x.code.where(x.intrinsic("fabs") < 1e14, signed.reinterpreted(), math.nan)


def vectors(code: Code, width: int) -> Backend:
    def number(value: Fraction | float) -> Lanes:
        return code.floats(to_float(value), width)

    return backend(
        **{f.__name__: f for f in (exp, expm1, tanh, log, log1p, logcosh)},
        number=number,
        pow=lambda x, y: exp(y * log(x)),
        sigmoid=lambda x: 1 / (1 + exp(-x)),
        where=code.where,
        abs=lambda x: x.intrinsic("fabs"),
        sqrt=lambda x: x.intrinsic("sqrt"),
        sign=lambda x: code.where(x > 0, 1, code.where(x < 0, -1, x)),
        maximum=lambda x, y: code.where(y.is_nan(), math.nan, code.where(y > x, y, x)),
        minimum=lambda x, y: code.where(y.is_nan(), math.nan, code.where(y < x, y, x)),
        cosh=lambda x: _hyperbolic(x)[0],
        sinh=lambda x: _hyperbolic(x)[1].intrinsic("copysign", x),
        sin=lambda x: _sine(x, 0),
        cos=lambda x: _sine(x, 1),
        tan=lambda x: _sine(x, 0) / _sine(x, 1),
        atan=lambda x: x.each("atan"),
        asinh=lambda x: x.each("asinh"),
    )
