"""A false bound and false constants are refuted; true ones are not; a useless one is called so."""

import json
import math
from functools import partial

import numpy as np
import pytest

from adambounds.algorithms.adam import Adam, RMSprop
from adambounds.algorithms.sgd import SGD
from adambounds.arithmetic.exact import exact
from adambounds.bounds.questions import bound
from adambounds.errors import InputError
from adambounds.problems.instance import Instance
from adambounds.problems.models.model import build
from adambounds.simulation.simulate import simulate
from adambounds.simulation.statistics import Estimate
from adambounds.simulation.verdicts import judge

NOISY = Instance("quadratic", "gaussian:1")


def statuses(result):
    return {(verdict.source, verdict.statistic): verdict.status for verdict in result.verdicts}


@pytest.mark.parametrize(
    ("limit", "quantile", "status"),
    [
        (0.5, Estimate(2, 1, 3), "refuted"),
        (1, Estimate(2, 1, 3), "uninformative"),
        (2.5, Estimate(2, 1, 3), "uninformative"),
        (3, Estimate(2, 1, 3), "consistent"),
        ("1e320", Estimate(2, 1, 3), "uninformative"),
        (9, Estimate(2, 1, math.inf, "too few runs"), "uninformative"),
        (9, Estimate(math.inf, math.inf, math.inf), "uninformative"),
        (
            "1e320",
            Estimate(math.inf, math.inf, math.inf),
            "uninformative",
        ),  # an overflow need not be so large
    ],
)
def test_judge(limit, quantile, status):
    assert judge(exact(limit), quantile, lambda: 0.0)[0] == status


def test_the_default_stepsize_is_the_sharp_theorems_and_its_bound_holds():
    result = simulate(NOISY, T=10_000, runs=400)
    assert float(result.alpha_bar) == pytest.approx(
        float(bound(result.setting, theorem="sharp").alpha_bar), rel=1e-5
    )
    assert statuses(result) == {
        ("paper", "stationarity"): "uninformative",
        ("sharp", "stationarity"): "consistent",
        ("sharp", "max Psi"): "consistent",
    }
    assert result.verdicts[0].reason == "outside the theorem" and not result.refuted
    assert "not peer reviewed" in " ".join(str(result).split())


def test_the_papers_stepsize_is_covered_but_tests_nothing():
    result = simulate(NOISY, T=100, alpha_bar="paper", runs=200)
    assert result.alpha_bar < 1e-100 and result.travel.min() > 0
    assert result.verdicts[0].bound > 1e300 and result.verdicts[0].status == "uninformative"


def test_a_false_bound_is_refuted():
    truth = simulate(NOISY, T=1000, alpha_bar=1, runs=20_000, seed=1).quantile.value
    for factor, status in ((0.8, "refuted"), (1, "uninformative"), (1.25, "consistent")):
        result = simulate(NOISY, T=1000, alpha_bar=1, runs=2000, claimed_bound=truth * factor)
        assert statuses(result)["claimed bound", "stationarity"] == status


def test_a_theorem_fed_false_constants_is_refuted_by_the_runs():
    result = simulate(Instance("quadratic", "gaussian:10"), T=10_000, runs=400, constants={"C": 0.01})
    assert statuses(result)["sharp", "stationarity"] == "refuted" and result.refuted
    assert result.setting.source == "asserted"


@pytest.mark.parametrize(
    "constants", [{"C": 0.9}, {"gap": 0.5}, {"gap": 1, "grad_norm": 1}, {"L0": 1, "Lp": 1, "p": 1}], ids=str
)
def test_false_constants_are_refuted_even_where_the_bound_is_slack(constants):
    result = simulate(Instance("cosh", "gaussian:1"), T=100, alpha_bar=1, runs=8, constants=constants)
    assert result.verdicts[0].status == "refuted" and result.verdicts[0].detail


def test_constants_that_cannot_be_evaluated_are_not_called_consistent():
    def slope(x):
        return x if x[0] == 1 else x * math.nan

    instance = Instance(lambda x: x @ x / 2, gradient=slope, f_star=0)
    constants = {"L0": 1, "Lp": 1, "p": 0, "C": 1, "gap": 1, "grad_norm": 1}
    verdict = simulate(instance, T=10, alpha_bar=1, runs=2, constants=constants).verdicts[0]
    assert (verdict.status, verdict.reason) == ("uninformative", "not tested")
    assert "Assumption 3.2, grad_norm" in verdict.detail


def test_true_constants_are_not_refuted():
    instance = Instance("cosh", "student:3 + multiplicative:1", d=2)
    result = simulate(instance, runs=200, constants=instance.setting(T=1000, beta1=0))
    assert (result.T, result.algorithm.beta1) == (1000, 0) and not result.refuted
    assert statuses(result)["claimed constants", "assumptions"] == "consistent"


def test_without_constants_a_stepsize_is_asked_for_and_no_theorem_applies():
    instance = Instance("exp(x^2)", "gaussian:1")
    with pytest.raises(InputError, match="alpha_bar is needed"):
        simulate(instance, T=100)
    data = simulate(instance, T=100, alpha_bar=1, runs=4).as_dict()
    assert [verdict["reason"] for verdict in data["verdicts"]] == ["none applies"]
    assert json.loads(json.dumps(data, allow_nan=False))["quantile"]["high"] is None


def test_a_mean_that_is_not_a_number_is_shown_as_a_dash():
    result = simulate(Instance("cosh", "pareto:1"), T=100, alpha_bar=1e5, runs=8)
    assert math.isnan(result.mean.value) and result.blocks()[1].rows[0][1] == "-"


@pytest.mark.parametrize(
    ("error", "status"), [(0.4, "refuted"), (0.6, "uninformative"), (math.nan, "uninformative")]
)
def test_a_refutation_must_be_clear_of_the_rounding_error(error, status):
    assert judge(exact(0.25), Estimate(2, 1, 3), lambda: error, power=2)[0] == status


def test_softplus_keeps_its_height_past_the_overflow_of_exp():
    result = simulate(Instance("softplus(x)", "gaussian:1"), T="1e4", lr=100, runs=1000)
    assert (
        not result.failed and not result.refuted and result.psi_quantile.low < 756 < result.psi_quantile.high
    )


@pytest.mark.parametrize(("objective", "start"), [("softplus(x)", 800), ("-log(sigmoid(x))", -40)])
def test_a_far_start_on_a_straight_loss(objective, start):
    result = simulate(Instance(objective, start=start), T=100, lr=0.01, runs=1)
    assert result.stationarity[0] == pytest.approx(0.99)


def test_an_overflow_refutes_nothing():
    result = simulate(Instance("cosh", "gaussian:1"), T=100, alpha_bar=1e5, runs=200, claimed_bound=1)
    assert result.failed == 200 and np.isinf(result.stationarity).any() and not result.refuted


@pytest.mark.parametrize("constant", ["1e16", "1e16 + 1/3"])
def test_a_large_constant_costs_no_accuracy(constant):
    result = simulate(Instance(f"x^2/2 + {constant}", start=1.5), T="1e4", runs=200)
    assert (
        (result.max_psi == 2.125).all() and not result.refuted and result.max_value[0] == pytest.approx(1e16)
    )


def test_a_start_at_the_minimum_runs():
    assert not simulate(Instance("3*(x-0.1)^2", start=0.1), T="1e4", runs=200).refuted


def test_cancellation_inside_a_formula_refutes_nothing():
    """The true gradient is x, so stationarity is below 1. In floats the rest does not quite cancel."""
    instance = Instance("x^2/2 + 1e18*(sin(3*x) - 3*sin(x) + 4*sin(x)^3)", start=0.7, f_star=-1e4)
    result = simulate(instance, T=100, alpha_bar=0.1, runs=8, claimed_bound=1)
    assert result.quantile.low > 100 and result.verdicts[0].reason == "rounding could explain the excess"


def test_rounding_that_unstable_steps_amplify_refutes_nothing():
    ask = partial(simulate, Instance("x^2/2", start=0.1), T=3000, optimiser=Adam(0.1, betas=(0.9, 0.99)))
    true = ask(runs=1, bits=600).stationarity[0]
    assert abs(ask(runs=1).stationarity[0] / true - 1) > 1e-6
    assert not ask(runs=200, claimed_bound=true * (1 + 1e-12)).refuted
    assert ask(runs=200, claimed_bound=true / 2).refuted


def test_rounding_that_no_estimate_sees_refutes_nothing():
    """The first steps part x1 from x2 by a few ulps, whatever the last digits of lr."""
    instance, optimiser = Instance("(x1 - x2)^2 + x2^4", start=1e-8), RMSprop(clip=0.1)
    true = simulate(instance, T=150, optimiser=optimiser, runs=1, bits=600).stationarity[0]
    assert not simulate(instance, T=150, optimiser=optimiser, claimed_bound=true * (1 + 1e-12)).refuted


def test_the_rounding_of_a_functions_values_refutes_no_height():
    instance = Instance(lambda x: x @ x / 2 + 1e16, gradient=lambda x: x, start=1.5, f_star="1e16")
    constants = {"L": 1, "C": 0, "gap": 1.125, "grad_norm": 1.5}
    result = simulate(instance, T=1000, runs=8, constants=constants)
    (height,) = (verdict for verdict in result.verdicts if verdict.statistic == "max Psi")
    assert height.bound < result.psi_quantile.low and height.status == "uninformative"


def test_a_vacuous_bound_is_called_so():
    result = simulate(NOISY, T=100, alpha_bar="paper", runs=8)
    assert result.as_dict()["verdicts"][0]["vacuous"] and "vacuous" in result.blocks()[2].rows[0][2]
    assert "vacuous" not in str(simulate(NOISY, T=10_000, runs=8))


@pytest.mark.parametrize(
    ("optimiser", "sources"),
    [
        (Adam(), {"stock"}),
        (SGD(0.01), {"sgd"}),
        (Adam.algorithm_1(T=1000, lr=0.001, beta1=0.5), {"paper", "sharp"}),
        (Adam.algorithm_1(T=999, lr=0.001), {"theorems"}),
        (SGD(0.01, momentum=0.5), {"theorems"}),
        (Adam(clip=1), {"theorems"}),
    ],
)
def test_no_bound_is_lent_to_another_optimiser(optimiser, sources):
    assert {
        verdict.source for verdict in simulate(NOISY, T=1000, optimiser=optimiser, runs=8).verdicts
    } == sources


def test_no_theorem_covers_reshuffling():
    model = build("logistic", np.eye(4), [0, 1, 0, 1], batch=2)
    fresh, shuffled = (simulate(model, T=100, optimiser="sgd", runs=8, reshuffle=x) for x in (False, True))
    assert fresh.verdicts[0].bound and [verdict.bound for verdict in shuffled.verdicts] == [None]


def test_each_claim_is_judged_by_its_own_statistic_and_criterion():
    result = simulate(NOISY, T=1000, optimiser=Adam(0.01, schedule="cosine"), runs=200)
    measured = {v.statistic: float(v.ratio * v.bound) for v in result.verdicts if v.bound}
    assert measured["(E weighted norm)^2"] == pytest.approx(result.weighted_norm.mean() ** 2)
    assert measured["(weighted norm)^2"] == pytest.approx(np.sort(result.weighted_norm)[189] ** 2)


def test_a_bound_in_expectation_is_refuted_by_the_mean():
    noisier = Instance("quadratic", "gaussian:10")
    result = simulate(noisier, T=1000, optimiser=SGD(0.01), runs=200, constants={"C": 1})
    assert statuses(result)["sgd", "E stationarity"] == "refuted"
