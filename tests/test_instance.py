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

PROVED = [
    *CATALOGUE,
    *("7*x^4", "x^4/100", "5*cosh(x)", "exp(-x)/3", "3*softplus(x)", "log(1 + x^2)", "log(cosh(x))"),
    *("sqrt(1 + x^2)", "x^2 + sin(5*x)", "x^2/2 + tanh(x)", "staircase:4", "plateau:1:0.1:100"),
]


def worst_ratio(objective, smoothness):
    """The largest left side over right side of Assumption 3.2, on a grid of pairs in both orders."""
    L0, Lp, p = map(float, smoothness)
    u = np.linspace(-9, 9, 3601)[:, None]
    step = np.array([-1, -0.5, -1e-3, 1e-3, 0.5, 1]) / Lp
    (here,), (there,) = objective.gradient([u]), objective.gradient([u + step])
    return np.max(abs(there - here) / ((L0 + Lp * abs(here) ** p) * abs(step)))


@pytest.mark.parametrize("text", PROVED)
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


def test_a_start_at_an_inexact_minimiser_has_a_setting():
    setting = Instance("(x - 0.1)^2", start="0.1").setting()
    assert setting.gap < 1e-60 and setting.grad_norm < 1e-30


def test_an_unproved_f_star_makes_the_constants_asserted():
    assert Instance("sin(x) + cos(pi*x)", f_star="-1.99").setting().source == "asserted"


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
    assert worst_ratio(objective, Smoothness(objective.sufficient_L0(2), 2, 1)) <= 1 + 1e-9


def test_sufficient_L0_recovers_appendix_F():
    assert Instance("staircase:6").objective.sufficient_L0(1) == 1


def test_instances_pickle():
    instance = Instance("x1^2 + (x1 - x2)^4", "pareto:3", start=[1, 2])
    assert repr(pickle.loads(pickle.dumps(instance))) == repr(instance)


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
