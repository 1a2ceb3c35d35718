"""Axes for numbers beyond the range of a float: they hold logarithms, and are marked in powers of ten."""

import math
from collections.abc import Iterable, Sequence
from typing import TypeAlias

import mpmath
import numpy as np
from flint import arb
from matplotlib.axis import Axis, XAxis
from matplotlib.ticker import Formatter, Locator, MaxNLocator

from adambounds.arithmetic.balls import precision
from adambounds.arithmetic.exact import Exact

Number: TypeAlias = Exact | arb | mpmath.mpf | float | None
_VAST = 1000  # orders of magnitude


def log10(value: Number) -> float:
    """Of an Exact, a ball, an mpf or a float. It is NaN, which is not drawn, for None and for 0.

    >>> log10(Exact(1) * "1e21228"), log10(None)
    (21228.0, nan)
    """
    if value is None or not value > 0:
        return math.nan
    if isinstance(value, Exact | arb):
        with precision(128):
            ball = value.ball() if isinstance(value, Exact) else value
            exponent = float(ball.mid().log() / arb.const_log10())
    else:
        exponent = float(mpmath.log10(value))
    return exponent if math.isfinite(exponent) else math.nan


def logs(values: Iterable[Number]) -> np.ndarray:
    return np.array([log10(value) for value in values])


def power_text(exponent: float, *, plain: bool = False) -> str:
    r"""10**exponent, for a tick.

    >>> power_text(21228), power_text(7 + math.log10(5)), power_text(-2, plain=True)
    ('$10^{21228}$', '$5\\times10^{7}$', '0.01')
    """
    if plain:
        return f"{10**exponent:.4g}"
    if abs(exponent) >= 1e9:
        return f"10^({exponent:.7g})"
    whole = math.floor(exponent + 1e-9)
    factor = f"{10 ** (exponent - whole):.4g}"
    return f"$10^{{{whole}}}$" if factor == "1" else rf"${factor}\times10^{{{whole}}}$"


class _PowerLabels(Formatter):
    """Plain decimals, if all the ticks have short ones."""

    def __call__(self, x: float, pos: int | None = None) -> str:
        return power_text(x)

    def format_ticks(self, values: list[float]) -> list[str]:
        short = all(abs(value) <= 3.5 for value in values)
        return [power_text(value, plain=short) for value in values]


class _PowerTicks(Locator):
    """Powers of ten; on a short axis, their round multiples too."""

    def __init__(self, most: int) -> None:
        self._most = most

    def __call__(self) -> Sequence[float]:
        assert self.axis is not None
        low, high = sorted(self.axis.get_view_interval())
        base, most, crowded = math.floor(low), self._most, isinstance(self.axis, XAxis)
        if high - low > _VAST and not crowded:  # a round tick at 1 would seem to pass through 1e300 too
            margin = (high - low) / (2 * most + 2)  # so that the ends of the data are marked
            ticks = np.linspace(low + margin, high - margin, most // 2 + 1).round()
        elif math.floor(high) > math.ceil(low) and high - low >= (1.5 if crowded or most <= 4 else 2.6):
            ticks = np.array(MaxNLocator(most, steps=[1, 2, 5, 10], integer=True).tick_values(low, high))
        elif high - low >= 0.5:
            multiples = [1, 2, 5] if high - low >= 1.2 else [1, 2, 3, 5, 7]
            multiples = multiples if most > 4 else multiples[::2]
            ticks = base + np.log10(np.outer([1, 10, 100, 1000], multiples)).ravel()
        else:
            ends = 10 ** (low - base), 10 ** (high - base)
            values = np.array(MaxNLocator(min(most, 6), steps=[1, 2, 5, 10]).tick_values(*ends))
            ticks = base + np.log10(values[values > 0])
        return list(ticks[(low <= ticks) & (ticks <= high)])


def mark_powers(axis: Axis, most: int = 8) -> None:
    """Label an axis that holds logarithms, with about ``most`` ticks."""
    axis.set_major_locator(_PowerTicks(most))
    axis.set_major_formatter(_PowerLabels())
