"""A false bound and false constants are refuted; true ones are not; a useless one is called so."""

import json
import math

import pytest

from adambounds.arithmetic.exact import exact
from adambounds.bounds.questions import bound
from adambounds.errors import InputError
from adambounds.problems.instance import Instance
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
    instance = Instance("x^6", "gaussian:1")
    with pytest.raises(InputError, match="alpha_bar is needed"):
        simulate(instance, T=100)
    data = simulate(instance, T=100, alpha_bar=1, runs=4).as_dict()
    assert [verdict["reason"] for verdict in data["verdicts"]] == ["none applies"]
    assert json.loads(json.dumps(data, allow_nan=False))["quantile"]["high"] is None


def test_a_mean_that_is_not_a_number_is_shown_as_a_dash():
    result = simulate(Instance("cosh", "pareto:1"), T=100, alpha_bar=1e5, runs=8)
    assert math.isnan(result.mean.value) and result.blocks()[1].rows[0][1] == "-"
