"""Propositions B.1 and B.2: the formulas, and the experiments against brute force."""

import json
import math

import mpmath
import numpy as np
import pytest
import sympy as sp
from scipy.stats import binomtest

from adambounds.algorithms.adam import Adam
from adambounds.errors import InputError
from adambounds.experiments.lower import climb, lower_confidence, lower_expectation
from adambounds.problems.instance import Instance
from adambounds.simulation.simulate import simulate
from adambounds.theory import lower, symbols


def test_the_plateau_recovers_the_exponent_over_four_decades():
    result = lower_confidence(T="1e6", runs=32)
    assert [float(row.delta) for row in result.levels] == [1e-2, 1e-3, 1e-4, 1e-5, 1e-6]
    assert result.exponent == pytest.approx(-0.5, abs=0.05)
    for row in result.levels:
        assert row.level < row.measured.low and row.chance < row.measured_chance
        assert all(upper.bound > row.measured.high for upper in row.upper)
    assert json.dumps(result.as_dict(), allow_nan=False)


def test_forcing_and_weighting_agree_with_plain_sampling():
    T, delta = 400, 0.01
    (row,) = lower_confidence(T=T, delta=delta, runs=20_000).levels
    assert float(row.event) == pytest.approx(T // 2 * delta / T * (1 - 2 * delta / T) ** (T - 2), rel=1e-12)
    plain = simulate(Instance(f"plateau:1:{delta}:{T}"), T=T, alpha_bar=1, beta1=0, runs=500_000).stationarity
    assert binomtest(int(np.sum(plain >= row.measured.value)), len(plain), delta / 4).pvalue > 1e-3


def climb_by_hand(n, T, alpha_bar, beta1):
    """The path of (69) on the staircase (57), unscaled: the hitting time and log10 P(E_n)."""
    theta, m, v, log_chance, t = mpmath.mpf(0), 0, 1, 0, 1
    while theta < 2 * n:
        j = int(theta / 2)
        h = mpmath.mpf(2) ** (j + 1) * max(1, theta - 2 * j)
        log_chance += mpmath.log10(1 - 1 / h)
        v, m = v + (h * h - v) / T, beta1 * m - (1 - beta1) * h
        theta, t = theta - alpha_bar / mpmath.sqrt(T) * m / (mpmath.sqrt(v) + 1e-8), t + 1
    return t, float(log_chance)


@pytest.mark.parametrize(("T", "alpha_bar", "beta1"), [(300, 1, 0), (600, 5, 0.5), (40, 30, 0.9)])
def test_the_climb_against_mpmath(T, alpha_bar, beta1):
    found = climb(Adam.algorithm_1(T=T, lr=alpha_bar / T**0.5, beta1=beta1), T)
    arrival, log10_chance = climb_by_hand(found.n, T, alpha_bar, beta1)
    assert found.arrival == arrival <= T - 1
    assert found.log10_bound == pytest.approx((found.n + 1) * math.log10(4) + log10_chance - math.log10(T))


def test_the_climbs_probability_against_plain_sampling():
    T, alpha_bar = 12, 3
    found = climb(Adam.algorithm_1(T=T, lr=alpha_bar / T**0.5, beta1=0), T)
    runs = simulate(
        Instance(f"staircase:{found.n}"), T=T, alpha_bar=alpha_bar, beta1=0, runs=20_000, keep=20_000
    )
    rising = np.diff(runs.trajectories.theta[:, : found.arrival, 0]).min(axis=1) > 0
    assert binomtest(int(rising.sum()), len(rising), 10**found.log10_chance).pvalue > 1e-3
    assert runs.mean.value > 0.9 * 10**found.log10_bound


def test_expectation_thresholds_and_both_branches():
    result = lower_expectation(T=1000, beta1=0, eps=1, alpha_bar=[0.01, 4])
    M = 2**16 * 9
    assert (result.T_0, result.T_1) == (M**6, 134 * M**4)
    assert float(result.rate) == pytest.approx(1 / (8 * M * 10))
    small, large = result.stepsizes
    assert small.quadratic >= small.quadratic_bound and small.climb is None
    assert large.quadratic >= large.quadratic_bound and large.climb.log10_bound > 100
    assert "not proved here" in " ".join(str(result).split())


@pytest.mark.parametrize("M", [2**16, 10**7, 10**30])
def test_the_climb_beats_the_rate_from_T_1_on_but_not_much_sooner(M):
    def log_climb(factor):
        given = {lower.M: M, lower.mu: 1, symbols.T: factor * M**4}
        return lower.BRANCHES[lower.log_climb].subs(lower.n, lower.BRANCHES[lower.n]).subs(given).evalf(200)

    assert log_climb(133) < -1000 and 0 < log_climb(134) < log_climb(135)


def test_a_rational_level_is_exact_although_delta_and_T_are_no_squares():
    (row,) = lower_confidence(T="1e5", delta="1e-3", runs=0).levels
    assert str(row.level) == "0.025"


def test_huge_horizons_give_the_formulas_alone():
    assert "proof covers" in str(lower_expectation(T="1e50", alpha_bar=1)).replace("\n", " ")
    (row,) = lower_confidence(T="1e30", delta="1e-10").levels
    assert row.level == 2.5e-11 and row.measured is None


@pytest.mark.parametrize(
    "options",
    [{"alpha_bar": 2}, {"delta": 0.2}, {"delta": "1e-7"}, {"delta": 0.1, "v_init": 2}, {"delta": []}],
)
def test_proposition_B1_keeps_to_its_range(options):
    with pytest.raises(InputError, match=next(iter(options))):
        lower_confidence(**options)


def test_the_range_of_B1_is_empty_below_T_8():
    given = {symbols.beta1: 0, symbols.alpha_bar: 1, symbols.v_init: sp.S.Half, symbols.eps: sp.S.Half}
    edge = lower.PLATEAU_RANGE.subs(given | {symbols.delta: sp.Rational(1, 8)})
    assert edge.subs(symbols.T, 8) and not edge.subs(symbols.T, 7)


def test_far_enough_out_the_plateau_meets_the_papers_theorem():
    (row,) = lower_confidence(T="1e530", delta="0.01", alpha_bar="1e-130").levels
    assert row.upper[0].own_alpha_bar is None and row.upper[0].bound > row.level == 2.5e-265


def test_the_results_hold_the_runs_for_their_pictures():
    confidence = lower_confidence(T=1000, delta="0.01,0.1,0.02", runs=8)
    assert confidence.paths.trajectories.theta.shape[0] == 6
    assert confidence.paths.instance.noise[0].height == pytest.approx((1000 / (2 * 0.1)) ** 0.5)
    expectation = lower_expectation(T=100, alpha_bar="1,0.1")
    assert [runs.alpha_bar for runs in expectation.staircases] == [1, 1]
    assert [runs.stationarity[0] for runs in expectation.quadratics.values()] == [
        row.quadratic for row in expectation.stepsizes
    ]
    assert "paths" not in confidence.as_dict() and "staircases" not in expectation.as_dict()
