"""Estimates from a sample of runs, with intervals that claim no more than the sample shows."""

from __future__ import annotations

import math
from bisect import bisect_left
from typing import NamedTuple

import numpy as np

RISK = 0.0005
"""The chance that the truth lies beyond one end of an interval, so that intervals hold at 99.9%."""

_Z = 3.2906  # the normal quantile for RISK
_TOO_HEAVY = 0.5  # the share of the summed squared deviations that no hundredth of the runs may exceed


class Estimate(NamedTuple):
    """``low`` and ``high`` enclose the truth with 99.9% confidence. ``caveat`` says why an end is open."""

    value: float
    low: float
    high: float
    caveat: str = ""

    def as_dict(self) -> dict[str, float | str | None]:
        ends = {
            name: x if math.isfinite(x) else None for name, x in zip(self._fields, self[:3], strict=False)
        }
        return {**ends, "caveat": self.caveat}


def runs_needed(delta: float) -> int:
    """The fewest runs whose largest is an upper confidence limit for the (1 - delta)-quantile."""
    return math.ceil(math.log(RISK) / math.log1p(-delta))


def quantile(sample: np.ndarray, delta: float, floor: float = 0.0) -> Estimate:
    """The (1 - delta)-quantile of values that are at least ``floor``, between exact binomial limits.

    A NaN counts as infinite, except for the lower limit, where it counts as ``floor``.

    >>> quantile(np.arange(1.0, 1001), 0.05)
    Estimate(value=950.0, low=926.0, high=972.0, caveat='')
    """
    from scipy.special import betainc

    def at_least(k: int) -> float:
        """The chance that k or more of the runs lie above the quantile."""
        return betainc(k, n - k + 1, delta)

    n, ranks = len(sample), range(1, len(sample) + 1)  # rank 1 is the largest value
    low = 1 + bisect_left(ranks, True, key=lambda k: at_least(k) <= RISK)
    high = bisect_left(ranks, True, key=lambda k: at_least(k) < 1 - RISK)
    ordered = np.sort(sample)  # NaN goes last
    low += n - int(np.searchsorted(ordered, np.nan))

    def ranked(k: int) -> float:
        if k > n:
            return floor
        return math.inf if k < 1 or math.isnan(ordered[n - k]) else float(ordered[n - k])

    caveat = "" if high else f"too few runs for an upper limit: delta = {delta:g} needs {runs_needed(delta)}"
    return Estimate(
        ranked(min(n, math.floor(delta * n * (1 + 1e-12)) + 1)), ranked(low), ranked(high), caveat
    )


def mean(sample: np.ndarray, heavy_tails: bool = False, floor: float = 0.0) -> Estimate:
    """The mean, with a normal interval only where the sample and the noise law make one credible."""
    with np.errstate(all="ignore"):
        n, value = len(sample), float(np.mean(sample))
        squares = np.square(sample - value)
        total = float(squares.sum())
    if not math.isfinite(total):
        return Estimate(value, floor, math.inf, "no interval: some runs failed or are too large")
    if n < 100:
        return Estimate(value, floor, math.inf, "no interval from fewer than 100 runs")
    squares.partition(n - n // 100)
    if heavy_tails or squares[n - n // 100 :].sum() > _TOO_HEAVY * total:
        return Estimate(value, floor, math.inf, "no reliable interval under heavy tails")
    margin = _Z * math.sqrt(total / (n - 1) / n)
    return Estimate(value, max(value - margin, floor), value + margin)
