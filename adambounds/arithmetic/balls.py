"""Arb balls: a guarded precision, raising it until an answer is certain, and the way out to mpmath."""

from __future__ import annotations

import copyreg
import os
from functools import cache
from threading import RLock
from typing import TYPE_CHECKING, Any

from flint import arb, ctx

from adambounds.errors import InputError

if TYPE_CHECKING:
    from mpmath import mpf

MAX_BITS = 2**15
_GUARD_BITS = 10
_lock = RLock()
_new = object.__new__


class precision:
    """``with precision(bits):`` sets Arb's precision, which threads share, and puts it back."""

    __slots__ = ("_bits", "_callers", "_held")

    def __init__(self, bits: int) -> None:
        self._bits = bits

    def __enter__(self) -> None:
        self._held = _lock
        _lock.acquire()
        self._callers, ctx.prec = ctx.prec, self._bits

    def __exit__(self, *_: object) -> None:
        ctx.prec = self._callers
        self._held.release()


def _renew_lock() -> None:
    """A forked child does not have the thread that may hold the lock."""
    global _lock
    _lock = RLock()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_renew_lock)


def bits_for(digits: int) -> int:
    """The relative accuracy at which a ball settles ``digits`` decimal digits."""
    return digits * 10 // 3 + _GUARD_BITS


@cache
def rising_precisions(digits: int) -> tuple[int, ...]:
    """Working precisions to try in turn, in whole machine words."""
    ladder = [max(128, (bits_for(digits) + 16 + 63) // 64 * 64)]
    while (bits := (ladder[-1] * 3 // 2 + 63) // 64 * 64) <= MAX_BITS:
        ladder.append(bits)
    return tuple(ladder)


def uncertifiable(digits: int) -> InputError:
    """The error to raise when those run out."""
    return InputError(
        f"digits = {digits}: cannot be certified within {MAX_BITS} bits. An exponent (p, rho1, rho2, A_tail) "
        "is too extreme, or a parameter is too close to the point where its formula changes"
    )


@cache
def _mpf_parts() -> tuple[Any, Any]:
    """The class, and the conversion to its mantissas. mpmath is imported late: the command needs none."""
    from mpmath import mpf
    from mpmath.libmp import MPZ

    return mpf, int if MPZ is int else lambda n: MPZ(int(n))


def to_mpf(ball: arb, side: int = 1) -> mpf:
    """A number at or just past the ball's upper (1) or lower (-1) end, whatever the precisions in force."""
    mpf, integer = _mpf_parts()
    middle, exponent = ball.mid().man_exp()
    mantissa, accuracy = integer(middle), ball.rel_accuracy_bits()
    size = mantissa.bit_length()
    if 2 < accuracy < size:  # the usual case: the radius is below this power of two
        mantissa += side << size - accuracy
    elif not ball.is_exact():
        with precision(max(accuracy, 0) + 32):
            return to_mpf(ball.upper() if side > 0 else ball.lower())
    number = _new(mpf)
    sign = 0
    if mantissa < 0:
        sign, mantissa = 1, -mantissa
    number._mpf_ = sign, mantissa, int(exponent), mantissa.bit_length()
    return number


def _pickled(ball: arb) -> tuple[Any, ...]:
    parts = (ball.mid(), ball.rad()) if not ball.is_exact() else (ball,)
    return arb, tuple(tuple(map(int, part.man_exp())) for part in parts)


copyreg.pickle(arb, _pickled)  # results hold balls, and users send results between processes
