"""Numerals read exactly, however large their exponent: 0.1, 2/3, 2^-100, 1e92254222."""

from __future__ import annotations

import math
import re
import sys
from decimal import Decimal
from fractions import Fraction
from numbers import Rational, Real
from typing import Any, SupportsFloat

from flint import arb, ctx

from adambounds.arithmetic.balls import precision
from adambounds.errors import InputError, refuse

MAX_CHARACTERS = 4000
MAX_EXPONENT = 10**100
_MAX_BITS = 14_000  # of an integer that is written out; Python prints no more than 4,300 digits

_FACTOR = re.compile(
    r"(?P<operator>^|[*/])\s*(?=\.?\d)(?P<whole>\d*)(?:\.(?P<decimals>\d*))?(?:e(?P<exponent>[-+]?\d+))?"
    r"\s*(?:\^\s*(?P<bracket>\()?(?P<power>[-+]?\d+)(?(bracket)\)))?\s*",
    re.ASCII,
)
_EXPONENTS = {text: k for k in range(-99, 100) for text in (f"{k}", f"{k:+03}")}
_FORMS = "must be a finite number such as 0.1, 1e-400, 2/3 or 2^-100"
_NO_BALL: tuple[int, Any] = 0, None
_DIVISORS = {-k: arb(10**k) for k in range(100)}


class Exact:
    """The rational number ``top / bottom * 2**twos * 5**fives``, with the powers never multiplied out.

    ``nearest`` is the nearest float, for estimates. A caller who has it may pass it.

    >>> exact("1e92254222") > exact("2^300000000"), exact(0.1) * 3 == exact("3/10")
    (True, True)
    """

    __slots__ = ("_ball", "_text", "bottom", "fives", "nearest", "top", "twos")

    def __init__(self, top: int, bottom: int = 1, twos: int = 0, fives: int = 0, nearest: float = 0) -> None:
        if bottom != 1:
            top, bottom = Fraction(top, bottom).as_integer_ratio()
            bottom, twos_below, fives_below = _without_tens(bottom)
            twos, fives = twos - twos_below, fives - fives_below
        if not top:
            twos = fives = 0
        self.top, self.bottom = top, bottom
        self.twos, self.fives = twos, fives
        self._text = ""
        self._ball = _NO_BALL  # the last precision asked for, and its enclosure
        self.nearest = nearest or self._nearest_float()

    def _parts(self) -> tuple[int, int, int, int]:
        """The form that equal numbers share: its top and bottom are prime to 10."""
        top, twos, fives = _without_tens(self.top)
        return top, self.bottom, self.twos + twos, self.fives + fives

    def _is_short(self) -> bool:
        return abs(self.twos) + 2 * abs(self.fives) <= _MAX_BITS

    def _ratio(self) -> tuple[int, int]:
        top, bottom, twos, fives = self.top, self.bottom, self.twos, self.fives
        top, bottom = (top << twos, bottom) if twos >= 0 else (top, bottom << -twos)
        return (top * 5**fives, bottom) if fives >= 0 else (top, bottom * 5**-fives)

    def _nearest_float(self) -> float:
        if self._is_short():
            top, bottom = self._ratio()
            try:
                return top / bottom
            except OverflowError:
                return math.inf if top > 0 else -math.inf
        with precision(128):
            return float(self.ball())

    def ball(self) -> arb:
        """An enclosure at Arb's current precision."""
        bits, ball = self._ball
        if bits == (wanted := ctx.prec):
            return ball
        twos, fives = self.twos, self.fives
        if twos == fives and self.bottom == 1 and twos in _DIVISORS:  # the usual decimal
            ball = self.top / _DIVISORS[twos]
        elif self._is_short():
            top, bottom = self._ratio()
            ball = arb(top) / bottom
        else:
            with precision(wanted + abs(fives).bit_length()):
                ball = arb((self.top, twos)) / self.bottom * arb(5) ** fives
        self._ball = wanted, ball
        return ball

    def fraction(self) -> Fraction:
        """The same number as a Fraction. Raises OverflowError if that takes thousands of digits."""
        if not self._is_short():
            raise OverflowError(f"{self} is too long to write out")
        return Fraction(*self._ratio())

    def is_integer(self) -> bool:
        return self.bottom == 1 and (self.twos >= 0 <= self.fives or min(self._parts()[2:]) >= 0)

    def __float__(self) -> float:
        return self.nearest

    def __int__(self) -> int:
        return int(self.fraction())

    def __bool__(self) -> bool:
        return self.top != 0

    def __neg__(self) -> Exact:
        return self * -1

    def __mul__(self, other: Numeral) -> Exact:
        x, y = self._parts(), exact(other)._parts()
        return Exact(x[0] * y[0], x[1] * y[1], x[2] + y[2], x[3] + y[3])

    __rmul__ = __mul__

    def __truediv__(self, other: Numeral) -> Exact:
        return self * exact(other) ** -1

    def __rtruediv__(self, other: Numeral) -> Exact:
        return self**-1 * other

    def __pow__(self, power: int) -> Exact:
        top, bottom, twos, fives = self._parts()
        top, bottom = (top, bottom) if power >= 0 else (bottom, top)
        if (max(abs(top), abs(bottom)).bit_length() - 1) * abs(power) > _MAX_BITS:
            raise OverflowError("the power is too long to write out")
        return Exact(top ** abs(power), bottom ** abs(power), twos * power, fives * power)

    def compare(self, other: Any) -> int:
        """The sign of ``self - other``."""
        if type(other) is int and abs(other) < 2**53:
            if self.nearest != other:
                return 1 if self.nearest > other else -1  # rounding cannot carry a number past a float
            if self.top == other and self.bottom == 1 and not (self.twos or self.fives):
                return 0
        if isinstance(other, float) and math.isinf(other):
            return -1 if other > 0 else 1
        other = exact(other)
        if not math.isclose(self.nearest, other.nearest, abs_tol=1e-300):
            return 1 if self.nearest > other.nearest else -1
        if self == other:
            return 0
        bits = 64
        while True:  # the numbers differ, so some precision tells them apart
            with precision(bits):
                difference = self.ball() - other.ball()
            if not difference.contains(0):
                return 1 if difference > 0 else -1
            bits *= 4

    def __eq__(self, other: object) -> bool:
        if isinstance(other, Exact):
            return self is other or self._parts() == other._parts()
        return isinstance(other, Real | Decimal) and other == other and self.compare(other) == 0

    def __lt__(self, other: Numeral) -> bool:
        return self.compare(other) < 0

    def __le__(self, other: Numeral) -> bool:
        return self.compare(other) <= 0

    def __ge__(self, other: Numeral) -> bool:
        return self.compare(other) >= 0

    def __gt__(self, other: Numeral) -> bool:
        return self.compare(other) > 0

    def __hash__(self) -> int:
        """Python's hash of the rational, so that equal integers and Fractions find the same key."""
        prime = sys.hash_info.modulus
        if self.bottom % prime == 0:
            return hash(math.inf if self.top > 0 else -math.inf)
        powers = pow(2, self.twos, prime) * pow(5, self.fives, prime) * pow(self.bottom, -1, prime)
        return hash(self.top * powers)

    def __reduce__(self) -> tuple[Any, ...]:
        return Exact, self._parts()

    def __str__(self) -> str:
        """A numeral that ``exact`` reads back as the same number."""
        self._text = self._text or self._numeral()
        return self._text

    def _numeral(self) -> str:
        top, bottom, twos, fives = self._parts()
        tens = min(twos, fives)
        if abs(twos - fives) > 3500:
            return f"{Exact(top, bottom, fives, fives)}*2^{twos - fives}"
        if bottom == 1:
            return decimal_text((top << twos - tens) * 5 ** (fives - tens), tens)
        if abs(twos) + abs(fives) <= 40:
            return str(self.fraction())
        return f"{Exact(top, 1, twos, fives)}/{bottom}"

    def __format__(self, specification: str) -> str:
        return format(self.nearest if specification[-1:].isalpha() else str(self), specification)

    def __repr__(self) -> str:
        return f"exact('{self}')"


Numeral = Exact | str | int | float | Fraction | Decimal | SupportsFloat
"""What ``exact`` reads; also mpmath, numpy and sympy numbers."""


def decimal_text(mantissa: int, exponent: int, *, scientific: bool = False) -> str:
    """``mantissa * 10**exponent`` in full, in scientific notation unless it is of everyday size."""
    if mantissa <= 0:
        return "-" + decimal_text(-mantissa, exponent, scientific=scientific) if mantissa else "0"
    written = str(mantissa)
    digits, order = written.rstrip("0"), exponent + len(written) - 1
    if scientific or not -4 <= order < max(5, min(len(digits), 16)):
        return f"{digits[0]}.{digits[1:]}e{order}" if digits[1:] else f"{digits}e{order}"
    if order < 0:
        return "0." + "0" * (-order - 1) + digits
    whole, decimals = digits[: order + 1].ljust(order + 1, "0"), digits[order + 1 :]
    return f"{whole}.{decimals}" if decimals else whole


def exact(value: Any, name: str = "value") -> Exact:
    """Read the parameter ``name``. A float means the decimal that it prints as.

    >>> [str(exact(numeral)) for numeral in (0.1, "1E6", "2/3", "2^-3", "1e-400")]
    ['0.1', '1e6', '2/3', '0.125', '1e-400']
    """
    kind = type(value)
    if kind is str or kind is float:  # most are plain decimals, and this is far quicker than _parse
        decimal, e, exponent = f"{value}".partition("e")
        whole, _, decimals = decimal.partition(".")
        digits, tens = whole + decimals, _EXPONENTS.get(exponent) if e else 0
        if digits.isascii() and digits.isdigit() and len(digits) < 100 and tens is not None:
            tens -= len(decimals)
            return Exact(int(digits), 1, tens, tens, float(value))
    if kind is Exact:
        return value
    try:
        if kind is int or (isinstance(value, Rational) and kind is not bool):
            return _from_ratio(int(value.numerator), int(value.denominator))
        if hasattr(value, "_mpf_"):
            sign, mantissa, exponent, _ = value._mpf_
            if exponent and not mantissa:
                raise InputError(_FORMS)
            return _from_ratio((-1) ** sign * int(mantissa), 1) * Exact(1, 1, int(exponent))
        if isinstance(value, str | Real | Decimal):  # a bool is refused as a word
            return _parse(str(value))
        raise InputError(_FORMS)
    except InputError as error:
        raise refuse(name, value, str(error)) from None
    except ZeroDivisionError:
        raise refuse(name, value, "must not divide by zero") from None
    except OverflowError:
        raise refuse(name, value, "must have at most 4,000 digits and an exponent below 1e100") from None


def complement(number: Exact, name: str) -> Exact:
    """1 - number, exactly."""
    try:
        return exact(1 - number.fraction(), name)
    except OverflowError:
        raise refuse(name, number, f"must be such that 1 - {name} has at most 4,000 digits") from None


def _from_ratio(top: int, bottom: int) -> Exact:
    if max(top.bit_length(), bottom.bit_length()) > _MAX_BITS:
        raise OverflowError
    return Exact(top, bottom)


def _parse(text: str) -> Exact:
    if len(text) > MAX_CHARACTERS:
        raise OverflowError
    text = re.sub(r"(?<=\d)_(?=\d)", "", text.strip().lower().replace("−", "-").replace("**", "^"))
    sign, text = (-1 if text[0] == "-" else 1, text[1:]) if text[:1] in ("+", "-") else (1, text)
    number, position = None, 0
    while number is None or position < len(text):
        match = _FACTOR.match(text, position)
        if match is None or (number is None and match["operator"]):
            raise InputError(_FORMS + (", with a decimal point and no commas" if "," in text else ""))
        decimals = match["decimals"] or ""
        tens = int(match["exponent"] or 0) - len(decimals)
        factor = Exact(int(match["whole"] + decimals), 1, tens, tens)
        if match["power"] or match["operator"] == "/":
            factor **= int(match["power"] or 1) * (-1 if match["operator"] == "/" else 1)
        number, position = factor * (1 if number is None else number), match.end()
        if max(abs(number.twos), abs(number.fives)) > MAX_EXPONENT:
            raise OverflowError
        if max(number.top, number.bottom).bit_length() > _MAX_BITS:
            raise OverflowError
    return number if sign > 0 else -number


def _without_tens(n: int) -> tuple[int, int, int]:
    """``(m, a, b)`` with ``n = m * 2**a * 5**b`` and ``m`` prime to 10."""
    twos, fives = (n & -n).bit_length() - 1 if n else 0, 0
    n >>= twos
    while n and n % 5 == 0:
        n, fives = n // 5, fives + 1
    return n, twos, fives
