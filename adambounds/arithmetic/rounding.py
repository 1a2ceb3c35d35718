"""Rounding to decimal digits, always to a chosen side."""

from typing import Literal

from flint import arb

from adambounds.arithmetic.balls import bits_for, precision
from adambounds.arithmetic.exact import MAX_EXPONENT, Exact, Numeral, decimal_text, exact
from adambounds.errors import InputError

Side = Literal[-1, 1]
DOWN: Side = -1
UP: Side = 1


def round_up(value: arb | Numeral, digits: int) -> Exact:
    """A decimal of ``digits`` significant digits that is certainly no smaller than ``value``.

    A float is taken at its binary value, and a ball at its upper end.

    >>> str(round_up(exact("1/3"), 3)), str(round_down(exact("2/3"), 3))
    ('0.334', '0.666')
    """
    return rounded(value, digits, UP)


def round_down(value: arb | Numeral, digits: int) -> Exact:
    """A decimal of ``digits`` significant digits that is certainly no larger than ``value``."""
    return rounded(value, digits, DOWN)


def rounded(value: arb | Numeral, digits: int, side: Side) -> Exact:
    mantissa, exponent, _ = _decimal(value, digits, side)
    return Exact(mantissa, 1, exponent, exponent)


def rounded_text(value: arb | Numeral, digits: int, side: Side, *, scientific: bool = False) -> str:
    mantissa, exponent, _ = _decimal(value, digits, side)
    return decimal_text(mantissa, exponent, scientific=scientific)


def settled_text(ball: arb, digits: int, side: Side, *, scientific: bool = False) -> str | None:
    """As ``rounded_text``, or None if the points of the ball do not all round alike."""
    mantissa, exponent, settled = _decimal(ball, digits, side)
    return decimal_text(mantissa, exponent, scientific=scientific) if settled else None


def _decimal(value: arb | Numeral, digits: int, side: Side) -> tuple[int, int, bool]:
    """The mantissa, the power of ten, and whether the whole of ``value`` rounds to them."""
    middle, radius, exponent = _decimal_enclosure(value, digits + 8)
    middle *= side
    safe, other = middle + radius, middle - radius
    dropped = max(0, len(str(abs(safe))) - digits)
    unit = 10**dropped
    mantissa = -(-safe // unit)
    return mantissa * side, exponent + dropped, mantissa == -(-other // unit)


def _decimal_enclosure(value: arb | Numeral, digits: int) -> tuple[int, int, int]:
    """Integers with ``value`` in ``(middle ± radius) * 10**exponent``, good to ``digits`` digits."""
    if isinstance(value, float):
        value = arb(value)
    if not isinstance(value, arb):
        top, bottom, twos, fives = (number := exact(value)).top, number.bottom, number.twos, number.fives
        if abs(twos - fives) <= 4 * digits + top.bit_length() + bottom.bit_length():  # it may be a tie
            ratio = Exact(top, bottom, twos - fives).fraction()
            shift = digits + (ratio.denominator.bit_length() - ratio.numerator.bit_length()) * 3 // 10 + 8
            floor, rest = divmod(ratio * exact(f"1e{shift}").fraction(), 1)
            return (10 * floor + 5, 4, fives - shift - 1) if rest else (floor, 0, fives - shift)
        with precision(bits_for(digits) + 64):
            value = number.ball()
    if not value.is_finite():
        raise InputError("a number to be rounded is not finite")
    middle, radius, exponent = value.mid_rad_10exp(digits)
    if abs(exponent) > MAX_EXPONENT:
        raise InputError("the answer has an exponent beyond 1e100: p, rho1, rho2 or A_tail is too extreme")
    return int(middle), int(radius), int(exponent)
