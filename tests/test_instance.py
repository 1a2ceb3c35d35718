"""Instances, and the constants that they claim to have proved."""

import pickle
from fractions import Fraction

import numpy as np
import pytest
from scipy.integrate import quad

from adambounds.errors import InputError
from adambounds.problems.formulas.catalogue import CATALOGUE
from adambounds.problems.formulas.smoothness import Smoothness
from adambounds.problems.instance import Instance
from adambounds.problems.piecewise import PiecewiseLinear
from adambounds.simulation.simulate import simulate


def worst_ratio(objective, smoothness):
    """The largest left side over right side of Assumption 3.2, on a grid of pairs in both orders."""
    L0, Lp, p = map(float, smoothness)
    u = np.linspace(-9, 9, 3601)[:, None]
    step = np.array([-1, -0.5, -1e-3, 1e-3, 0.5, 1]) / Lp
    (here,), (there,) = objective.gradient([u]), objective.gradient([u + step])
    return np.max(abs(there - here) / ((L0 + Lp * abs(here) ** p) * abs(step)))


@pytest.mark.parametrize("text", [*CATALOGUE, "staircase:4", "plateau:1:0.1:100"])
def test_proved_smoothness_holds(text):
    objective = Instance(text).objective
    assert worst_ratio(objective, objective.smoothness) <= 1 + 1e-9


@pytest.mark.parametrize("name", CATALOGUE)
def test_the_catalogue_wastes_nothing(name):
    objective = Instance(name).objective
    assert worst_ratio(objective, objective.smoothness) > 0.999


def test_setting_is_rounded_up_and_labelled():
    setting = Instance("quartic", ["student:4:3", "multiplicative:0.5"], start=["1/3", 2]).setting(T=100)
    gap, squared_norm = (Fraction(1, 81) + 16) / 4, Fraction(1, 3**6) + 64
    assert gap <= setting.gap.fraction() < gap * (1 + Fraction(1, 10**14))
    assert squared_norm <= setting.grad_norm.fraction() ** 2 < squared_norm * (1 + Fraction(1, 10**14))
    assert (setting.B, setting.C, setting.d, setting.source) == (1.25, 36, 2, "proved")


@pytest.mark.parametrize(
    ("text", "start"),
    [("3*(x-0.1)^2", "0.1"), ("cosh(x - 0.3)", "0.3"), ("(x1 + x2 - 0.3)^2 + 0.7*(x1 - 0.1)^4", "0.1,0.2")],
)
def test_a_start_at_the_minimiser_has_no_gap(text, start):
    setting = Instance(text, start=start).setting()
    assert setting.gap == 0 and setting.grad_norm == 0


@pytest.mark.parametrize(
    "text", ["(exp(log(3)*x) - 3)^2", "(sin(x)^2 + cos(x)^2 - x)^2", "(2^(x/2) - sqrt(2))^2"]
)
def test_rounding_at_a_minimiser_is_no_contradiction(text):
    assert Instance(text, start=1).setting().gap < 1e-12


def test_a_setting_knows_its_start():
    assert Instance("quadratic", start="0.1", d=3).setting(T=100).start == (0.1,)
    assert Instance("x1^2 + x2^4", start=[1, -2]).setting().start == (1.0, -2.0)


@pytest.mark.parametrize(
    "text", ["x^2/2 + 1e16", "x^2/2 + exp(40)", "(pi*x^2 + 1e30)/(2*pi)", "x^2/2 - 1e100"]
)
def test_an_additive_constant_costs_nothing(text):
    instance = Instance(text, start=1.5)
    assert instance.setting().gap == 1.125
    assert np.all(simulate(instance, T=100, lr=0.01, runs=2).max_psi == 2.125)


def test_a_given_f_star_moves_with_the_constant():
    instance = Instance("x^2 + 5", d=2, f_star=9)
    assert (instance.constant, instance.f_star, instance.start_value, instance.setting().gap) == (10, 9, 2, 3)
    with pytest.raises(InputError, match="must be at most"):
        Instance("x^2 + 1e16", f_star="10000000000000001")


@pytest.mark.parametrize(
    "objective", ["(x - 1e13)^2/2", PiecewiseLinear([(10**13 - 5, -5), (10**13 + 5, 5)])]
)
def test_a_centred_instance_resolves_small_steps(objective):
    centred = Instance(objective, start=10**13 + 1).centred()
    assert (centred.start, centred.f_star) == ((0,), 0)
    assert centred.objective.gradient([1e-9])[0] == pytest.approx(1 + 1e-9, abs=1e-15)
    assert Instance(objective, start=[1, 2]).centred() is None


@pytest.mark.parametrize(
    ("text", "start"), [("softplus(x)", 800), ("-log(sigmoid(x))", -40), ("log(cosh(x))", 800)]
)
def test_a_run_far_out_on_a_straight_flank(text, start):
    runs = simulate(Instance(text, start=start), T=100, lr=0.01, runs=2)
    assert runs.stationarity == pytest.approx(0.99) and runs.failed == 0


def test_an_unproved_f_star_makes_the_constants_asserted():
    assert Instance("sin(x) + cos(pi*x)", f_star="-1.9999999999").setting().source == "asserted"


def test_hard_instances_have_the_papers_constants():
    stairs = Instance("staircase:3").setting()
    expected = {"L0": 1, "Lp": 1, "p": 1, "B": 4, "C": 1, "rho2": 3, "gap": 2, "grad_norm": 2}
    assert {name: getattr(stairs, name) for name in expected} == expected
    (slopes,) = Instance("staircase:3").objective.gradient([np.array([-3, -1, 0.5, 1.5, 5.5, 99])])
    assert slopes.tolist() == [0, 1, 2, 3, 12, 16]
    plateau, chi, L = Instance("plateau:1/2:0.01:1600").setting(), 0.5, 16 * 8**0.5
    assert float(plateau.gap) == pytest.approx(chi * (1.5 * L - 0.5 / 16), rel=1e-14)
    assert float(plateau.L0) + float(plateau.Lp) == pytest.approx(8 * chi / 0.5)
    assert plateau.grad_norm == 0 and 1 - 1e-15 < plateau.C <= 1


@pytest.mark.parametrize("count", [2, 3, 7])
def test_piecewise_linear_against_interpolation_and_quadrature(count):
    rng = np.random.default_rng(count)
    xs, hs = np.sort(rng.uniform(-4, 4, count)), np.r_[-1, rng.normal(size=count - 2), 0.5]
    objective, grid = PiecewiseLinear(zip(xs, hs, strict=True)), np.linspace(-6, 6, 100_001)
    np.testing.assert_allclose(objective.gradient([grid])[0], np.interp(grid, xs, hs), atol=1e-13)
    assert -1e-14 < objective.value([grid]).min() < 1e-7
    for end in (-3, 0.5, 6):
        area = quad(np.interp, -6, end, args=(xs, hs), points=xs[xs < end])[0]
        assert objective.value([end]) - objective.value([-6]) == pytest.approx(area)
    assert worst_ratio(objective, Smoothness(sufficient_L0(objective, 2), 2, 1)) <= 1 + 1e-9


def sufficient_L0(f, Lp):
    """For p = 1, it covers each piece's slope from within 1/Lp."""
    return max(abs(c) - Lp * f.least_slope(i, Fraction(1, Lp)) for i, c in enumerate(f.curvatures))


def test_sufficient_L0_recovers_appendix_F():
    assert sufficient_L0(Instance("staircase:6").objective, 1) == 1


def test_instances_pickle():
    instance = Instance("x1^2 + (x1 - x2)^4", "pareto:3", start=[1, 2])
    setting, copy = instance.setting(), pickle.loads(pickle.dumps(instance))
    assert (repr(copy), copy.setting()) == (repr(instance), setting)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"objective": "x^3"}, "bounded below"),
        ({"objective": "x + x1"}, "not both"),
        ({"objective": "x3^2", "d": 2}, "d = 2: must be at least 3"),
        ({"objective": "x999^2"}, "at most 200"),
        ({"objective": 3}, "objective = 3"),
        ({"objective": "quartc"}, "did you mean quartic"),
        ({"objective": "plateau"}, "plateau:ALPHA_BAR:DELTA:T"),
        ({"objective": "log(x)^2", "start": -1}, "start = -1"),
        ({"objective": "cosh", "start": 1000}, "finite"),
        ({"objective": "x^2 + exp(1000)"}, "finite"),
        ({"objective": "cosh", "d": 3, "start": [1, 2]}, "d = 3"),
        ({"objective": "x^2", "f_star": 0.5}, "at most 0,"),
        ({"objective": "cosh", "d": 0}, "d = 0"),
        ({"objective": np.sum}, "gradient"),
        ({"objective": np.sum, "gradient": np.sum, "d": 2}, "must return 2"),
        ({"objective": "cosh", "noise": "gausian:1"}, "did you mean gaussian"),
        ({"objective": "cosh", "noise": "gaussian:-1"}, "sd = -1"),
        ({"objective": "cosh", "noise": "gaussian:nan"}, "sd = nan"),
        ({"objective": "cosh", "noise": "spike:1"}, "spike:HEIGHT:PROBABILITY"),
        ({"objective": "cosh", "noise": "spike:1:2"}, "probability = 2"),
        ({"objective": "cosh", "noise": 1}, "noise = 1"),
    ],
)
def test_refuses(arguments, message):
    with pytest.raises(InputError, match=message):
        Instance(**arguments)
