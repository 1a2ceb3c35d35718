"""The intervals hold as often as they claim, and are withheld where they cannot."""

import math

import numpy as np
import pytest
from scipy.stats import binom

from adambounds.simulation.statistics import RISK, mean, quantile, runs_needed


@pytest.mark.parametrize(("n", "delta"), [(149, 0.05), (1000, 0.05), (1000, 0.5), (10**6, 1e-4), (60, 0.3)])
def test_quantile_limits_are_the_tightest_exact_ones(n, delta):
    found, below = quantile(np.arange(1.0, n + 1), delta), binom(n, 1 - delta)  # each value is its rank
    assert below.cdf(found.low - 1) <= RISK < below.cdf(found.low)
    assert below.sf(found.high - 1) <= RISK < below.sf(found.high - 2)
    assert found.value == round(n * (1 - delta) + 0.49)


def test_too_few_runs_leave_the_upper_end_open():
    needed = runs_needed(1e-3)
    few, enough = (quantile(np.ones(n), 1e-3) for n in (needed - 1, needed))
    assert few.high == math.inf and str(needed) in few.caveat
    assert (enough.high, enough.caveat) == (1, "")


def test_a_failed_run_counts_against_both_conclusions():
    found = quantile(np.r_[np.ones(800), np.full(200, np.nan)], 0.05)
    assert (found.value, found.low, found.high) == (math.inf, 1, math.inf)
    assert quantile(np.full(500, np.nan), 0.05).low == 0


def test_the_mean_has_an_interval_only_under_light_tails():
    rng = np.random.default_rng(0)
    light = mean(sample := rng.uniform(size=10_000))
    assert light.low < 0.5 < light.high and light.high - light.low == pytest.approx(
        6.58 / 12**0.5 / 100, rel=0.02
    )
    for unreliable in (
        mean(sample, heavy_tails=True),
        mean(rng.pareto(1.5, 10_000)),
        mean(sample[:20]),
        mean(sample + np.nan),
    ):
        assert unreliable.high == math.inf and unreliable.caveat


def test_an_overflow_does_not_raise_the_lower_limit():
    finite = np.arange(1.0, 961)
    spoilt, zeroed = (quantile(np.append(finite, [x] * 40), 0.05) for x in (np.inf, 0))
    assert spoilt.low == zeroed.low and spoilt.high == np.inf
