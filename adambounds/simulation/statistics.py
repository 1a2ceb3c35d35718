"""Estimates from a sample of runs, with intervals that claim no more than the sample shows."""

import math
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
        ends = {"value": self.value, "low": self.low, "high": self.high}
        return {**{name: x if math.isfinite(x) else None for name, x in ends.items()}, "caveat": self.caveat}


def runs_needed(delta: float) -> int:
    """The fewest runs whose largest is an upper confidence limit for the (1 - delta)-quantile."""
    return math.ceil(math.log(RISK) / math.log1p(-delta))


def _binomial_limits(n: int, chance: float) -> tuple[int, int]:
    """The largest j with P(count < j) <= RISK, and the least k with P(count >= k) <= RISK.

    The terms are summed here because importing scipy takes longer than a small simulation.
    """
    reach = 10 * math.sqrt(n * chance) + 40  # less than 1e-20 of the probability lies further out
    first = max(0, math.floor(n * chance - reach))
    counts = np.arange(first, min(n, math.ceil(n * chance + reach)))
    ratios = np.log((n - counts) / (counts + 1)) + math.log(chance) - math.log1p(-chance)
    logs = np.append(0, np.cumsum(ratios))
    cumulative = np.cumsum(np.exp(logs - logs.max()))
    j, k = first + np.searchsorted(cumulative / cumulative[-1], [RISK, 1 - RISK])
    return int(j), int(k) + 1


def quantile(sample: np.ndarray, delta: float, floor: float = 0.0) -> Estimate:
    """The (1 - delta)-quantile of values that are at least ``floor``, between exact binomial limits.

    An overflow or a NaN is no evidence: it counts as infinite, but as ``floor`` for the lower limit.

    >>> quantile(np.arange(1.0, 1001), 0.05)
    Estimate(value=950.0, low=926.0, high=972.0, caveat='')
    """
    n = len(sample)
    high, low = _binomial_limits(n, delta)  # as ranks: rank 1 is the largest value
    ordered = np.sort(np.where(np.isfinite(sample), sample, math.inf))
    low += n - int(np.searchsorted(ordered, math.inf))

    def ranked(k: int) -> float:
        if k > n:
            return floor
        return math.inf if k < 1 else float(ordered[n - k])

    caveat = "" if high else f"too few runs for an upper limit, which needs {runs_needed(delta):.0f}"
    rank = min(n, math.floor(delta * n * (1 + 1e-12)) + 1)
    return Estimate(ranked(rank), ranked(low), ranked(high), caveat)


def mean(sample: np.ndarray, heavy_tails: bool = False, floor: float = 0.0) -> Estimate:
    """Of values >= ``floor``, with a normal interval only where the sample and the law make one credible."""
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
