"""Axes for numbers beyond the range of a float: they hold logarithms, and are marked in powers of ten."""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence
from itertools import pairwise
from typing import Any

import mpmath
import numpy as np
from flint import arb
from matplotlib.axes import Axes
from matplotlib.axis import Axis, XAxis
from matplotlib.ticker import Formatter, Locator, MaxNLocator

from adambounds.arithmetic.balls import precision
from adambounds.arithmetic.exact import Exact
from adambounds.report.plots.style import GREY, SMALL

Band = tuple[float, float]

WIDE_GAP = 15
"""An empty stretch of this many orders of magnitude is left out of the vertical axis."""

_VAST = 1000  # orders of magnitude
_HOME, _AWAY, _GAP, _MARGIN = 10.0, 2.5, 2.0, 0.5  # heights: the band nearest to 1, another, a gap, each end


def log10(value: Any) -> float:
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


def logs(values: Iterable[Any]) -> np.ndarray:
    return np.array([log10(value) for value in values])


def count_text(orders: float, digits: int = 0) -> str:
    return f"{orders:,.{digits}f}" if abs(orders) < 1e7 else f"{orders:.4g}"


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
    """Plain decimals, if all the ticks that are anywhere near 1 have short ones."""

    def __call__(self, x: float, pos: int | None = None) -> str:
        return power_text(x)

    def format_ticks(self, values: list[float]) -> list[str]:
        short = not any(3.5 < abs(value) < WIDE_GAP for value in values)
        return [power_text(value, plain=short and abs(value) <= 3.5) for value in values]


def _ticks(low: float, high: float, height: float, crowded: bool) -> np.ndarray:
    """Powers of ten; on a short axis, their round multiples too. A low band has only its ends marked."""
    base = math.floor(low)
    if height < _HOME:
        ticks = np.unique([np.ceil(low), np.floor(high)])
    elif high - low > _VAST and not crowded:  # a round tick at 1 would seem to pass through 1e300 too
        ticks = np.linspace(np.ceil(low), np.floor(high), 5).round()
    elif high - low >= (1.5 if crowded else 2.6):
        ticks = np.array(MaxNLocator(8, steps=[1, 2, 5, 10], integer=True).tick_values(low, high))
    elif high - low >= 0.5:
        multiples = [1, 2, 5] if high - low >= 1.2 else [1, 2, 3, 5, 7]
        ticks = base + np.log10(np.outer([1, 10, 100, 1000], multiples)).ravel()
    else:
        ends = 10 ** (low - base), 10 ** (high - base)
        values = np.array(MaxNLocator(6, steps=[1, 2, 5, 10]).tick_values(*ends))
        ticks = base + np.log10(values[values > 0])
    return ticks[(low <= ticks) & (ticks <= high)]


class _PowerTicks(Locator):
    """Ticks in whatever is in view of each band."""

    def __init__(self, bands: dict[Band, float]) -> None:
        self._bands = bands

    def __call__(self) -> Sequence[float]:
        assert self.axis is not None
        first, last = sorted(self.axis.get_view_interval())
        seen = [(max(low, first), min(high, last), height) for (low, high), height in self._bands.items()]
        crowded = isinstance(self.axis, XAxis)  # where long labels stand side by side
        return [tick for band in seen if band[0] < band[1] for tick in _ticks(*band, crowded)]


def mark_powers(axis: Axis, bands: dict[Band, float] | None = None) -> None:
    """Label an axis that holds logarithms."""
    axis.set_major_locator(_PowerTicks(bands or {(-math.inf, math.inf): _HOME}))
    axis.set_major_formatter(_PowerLabels())


def fold(ax: Axes) -> None:
    """Mark the vertical axis in powers, and leave out the wide stretches in which nothing is drawn.

    The curves nearest to 1 get most of the height. Those far above, or far below, share a band with its
    own scale. Data keep their values: only the scale is bent.
    """
    drawn = (np.asarray(line.get_ydata(), float) for line in ax.lines)
    spans = [(y.min(), y.max()) for y in (y[np.isfinite(y)] for y in drawn) if y.size]
    if not spans:
        ax.set_yticks([])
        ax.text(0.5, 0.5, "nothing to show", transform=ax.transAxes, ha="center", color=GREY)
        return
    bands = _bands(spans)
    edges, marks = np.ravel(list(bands)), np.cumsum([(_GAP, height) for height in bands.values()])
    exponent_at = _through(marks, edges)
    ax.set_ylim(exponent_at(marks[0] - _MARGIN), exponent_at(marks[-1] + _MARGIN))
    if len(bands) > 1:
        ax.set_yscale("function", functions=(_through(edges, marks), exponent_at))
    for (_, low), (high, _) in pairwise(bands):
        middle, reach = (low + high) / 2, (high - low) / 4
        ax.axhspan(middle - reach, middle + reach, facecolor="0.94", edgecolor=GREY, lw=0.6, ls=":")
        text, place = f"{count_text(high - low)} orders of magnitude left out", ax.get_yaxis_transform()
        ax.text(0.5, middle, text, transform=place, ha="center", va="center", color=GREY, **SMALL)
    mark_powers(ax.yaxis, bands if len(bands) > 1 or edges[-1] - edges[0] > _VAST else None)


def _bands(spans: list[Band]) -> dict[Band, float]:
    """At most three, from the lowest up, each with its height."""
    groups: list[Band] = []
    for low, high in sorted(spans):
        if groups and low - groups[-1][1] < max(WIDE_GAP, 1e-4 * abs(low)):
            groups[-1] = groups[-1][0], max(high, groups[-1][1])
        else:
            groups.append((low, high))
    home = min(range(len(groups)), key=lambda i: max(groups[i][0], -groups[i][1]))
    parts = [(groups[:home], _AWAY), ([groups[home]], _HOME), (groups[home + 1 :], _AWAY)]
    return {_widened(part[0][0], part[-1][1], height): height for part, height in parts if part}


def _widened(low: float, high: float, height: float) -> Band:
    """So that a band has room for its ticks, even if it holds a single value."""
    if high - low < max(0.005, 1e-7 * abs(high)):
        margin = max(0.3, 1e-6 * abs(high))
        low, high = low - margin, high + margin
    return (low, high) if height == _HOME and high - low <= _VAST else (np.floor(low), np.ceil(high))


def _through(xs: np.ndarray, ys: np.ndarray) -> Any:
    """The broken line through these points, continued straight beyond both ends."""
    first, last = (np.diff(ys) / np.diff(xs))[[0, -1]]
    return lambda x: (
        np.interp(x, xs, ys) + first * np.minimum(x - xs[0], 0) + last * np.maximum(x - xs[-1], 0)
    )
