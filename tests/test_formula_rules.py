"""The rules that prove a formula's constants."""

import importlib
import math
from fractions import Fraction
from pathlib import Path

import numpy as np
import pytest
import sympy

from adambounds.errors import InputError
from adambounds.problems.formulas.smoothness import _bending
from adambounds.problems.formulas.symbolic import X
from adambounds.problems.instance import Instance

BY_LOG_2 = Fraction("1.44269504089")


@pytest.mark.parametrize(
    ("text", "L"),
    [
        ("log(1+exp(-x))", 1 / 4),
        ("softplus(2*x)", 1),
        ("1/(1+exp(-x))", 1 / (6 * math.sqrt(3))),
        ("max(0,1-x)^2", 2),
        ("x^2 + sin(5*x)", 27),
        ("sin(x) + cos(x)", math.sqrt(2)),
        ("x*sigmoid(x)", 1 / 2),
        ("1/(x^2 - x + 1)", 32 / 9),
        ("asinh(x)^2", 2),
        ("min(abs(x),1)*(abs(x)-min(abs(x),1)/2)", 1),
        ("max(x,0) + log(1+exp(-abs(x)))", 1 / 4),
        ("x^2 + 1e-9*exp(-1e10*(x-77)^2)", 18),  # a narrow bump, far from the origin
        ("max(0, 2 - x^2)^2", 16),  # the curvature jumps at an irrational point
        ("x1^2+10*x2^2", 20),
        ("x1^2 + 3*x1*x2 + 5*x2^2", 6 + math.sqrt(25)),
        ("(x1+2*x2-7)^2 + (2*x1+x2-5)^2", 18),
        ("max(0,1-x1-x2)^2 + x1^2", 3 + math.sqrt(5)),
        ("log(exp(x1)+exp(x2)) - x1", 1 / 2),
        ("log(1 + 3*x1^2 + (x2-1)^2)", 6),
    ],
)
def test_a_bounded_curvature_is_found_to_six_digits(text, L):
    setting = Instance(text).setting()
    assert (setting.p, setting.source) == (0, "proved")
    assert L * (1 - 1e-15) <= float(setting.L0) + float(setting.Lp) <= L * (1 + 2e-5)


@pytest.mark.parametrize(
    ("text", "L0", "Lp", "p"),
    [
        ("x^4/4", "13/64", 4, "2/3"),
        ("x^4/100", "13/1600", 4, "2/3"),
        ("2*(x-1)^4", "13/8", 8, "2/3"),
        ("5*cosh(x)", BY_LOG_2 * 15 / 4, BY_LOG_2, 1),
        ("exp(-x)/3", "1/3000000", BY_LOG_2, 1),
        ("exp(2*x)", "4e-6", 2 * BY_LOG_2, 1),
        ("x^2/(1+x^2)/7", "1/7", "1/7", 0),
        ("log(1+x^2)", 1, 1, 0),
        ("sqrt(1+x^2)", "1/2", "1/2", 0),
        ("0.3*log(cosh(x))", "0.15", "0.15", 0),
        ("softplus(x)/3", "1/24", "1/24", 0),
    ],
)
def test_the_classic_shapes_have_their_exact_constants(text, L0, Lp, p):
    assert Instance(text).objective.smoothness == tuple(map(Fraction, (L0, Lp, p)))


@pytest.mark.parametrize(
    ("text", "p"),
    [
        ("(x-1)^4", "2/3"),
        ("x^4-x^2", "2/3"),
        ("(x^3-1)^2", "4/5"),
        ("abs(x-0.1)^2.5 + x^2", "1/3"),
        ("max(0,x^2-2)^2", "2/3"),
        ("cosh(x) - x^2", 1),
        ("x^2 + x*sin(x)", 1),
        ("(x/30)^4", "2/3"),
        ("exp(x/20)", 1),
        ("(x1+x2)^4 + (x1+1.1*x2)^2", "2/3"),
        ("(x1+x2)^4 + (x1+2*x2)^4", "2/3"),
        ("x1^4 + x2^4 + sin(40*x1+40*x2)/10", "2/3"),
        ("x1^2 + x2^2 + 5*sin(x1)*cos(x2)", 0),
        ("cosh(x1) + x2^4", 1),
        ("x1^4 + 300*sin(x1/9+x2/9)", "2/3"),
        ("x1^4 + x2^4 - 40*x1*x2", "2/3"),
        ("(x1^2 + 2*x2^2 - 9)^2", "2/3"),
    ],
)
def test_constants_hold_on_random_pairs(text, p):
    instance, rng = Instance(text), np.random.default_rng(0)
    assert instance.setting().p == Fraction(p)
    (L0, Lp, p), gradient, length = (
        map(float, instance.objective.smoothness),
        instance.objective.gradient,
        np.linalg.norm,
    )
    u, step = rng.normal(size=(2, instance.d, 20_000))
    u *= 10 ** rng.uniform(-2, 1.7, 20_000)
    step /= Lp * np.maximum(1, length(step, axis=0))
    here, there = np.array(gradient(u)), np.array(gradient(u + step))
    allowed = (L0 + Lp * length(here, axis=0) ** p) * length(step, axis=0)
    assert 0.05 < np.max(length(there - here, axis=0) / allowed) <= 1 + 1e-7


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        ("abs(x)", "jumps at x = 0, so"),
        ("relu(x - 0.1) + x^2", "jumps at x = 0.1, so"),
        ("x^2 + 1e-30*abs(x - 1e6)", "jumps at x = 1e6"),
        ("max(0, 1 - 2*x1 - x2) + x1^2", "jumps at x1 = 0.5, x2 = 0"),
        ("min((x-1)^2, (x+1)^2)", "kink"),
        ("abs(sin(x))", "kink"),
        ("abs(x - pi) + x^2", "kink"),
        ("max(1, x^2)^2", "kink"),
        ("max(0, abs(sin(x)) + 1)^2", "kink"),
        ("abs(x)/x + x^2", "kink"),
        ("sqrt(x1^2 + x2^2)", "kink"),
        ("abs(sin(x1)*sin(x2))", "kink"),
        ("x - log(x)", "at every point"),
        ("log(max(0, x))^2", "at every point"),
        ("atan(1/x) + x^2", "at every point"),
        ("x^2 + 1/(x - 1e20)^2", "at every point"),
        ("atan(x1/x2)", "at every point"),
        ("abs(x)^1.5", "power of its gradient"),
        ("sin(x^2)", "power of its gradient"),
        ("x^4*(2 + sin(x))", "power of its gradient"),
        ("x1^2*x2^2", "power of its gradient"),
        ("100*(x2-x1^2)^2 + (1-x1)^2", "power of its gradient"),
        ("exp(x1) + exp(x2) + (x1 + x2)^4", "power of its gradient"),
        (
            "x1^4 + (x1 - x2)^2 - x2^2",
            "power of its gradient",
        ),  # each term has constants; the gradients cancel
    ],
)
def test_no_constants_are_claimed(text, reason):
    with pytest.raises(InputError, match=f"has no proved L0, Lp and p, as .*{reason}"):
        Instance(text, start=2).setting()


def test_a_term_that_may_cancel_half_the_gradient_doubles_it():
    alone, coupled = (Instance(text).objective.smoothness for text in ("x1^4 + x2^4", "x1^4 + x2^4 - x1*x2"))
    assert coupled.Lp / alone.Lp == pytest.approx(2 ** (2 / 3))


def test_terms_that_differ_only_in_their_centres_all_count():
    """At the minimiser sinh x1 is nearly 4e30, and so is the curvature."""
    cones = "".join(f" - 1e30*sqrt(100 + (x1 - {k})^2 + x2^2)" for k in range(4))
    assert Instance("cosh(x1) + cosh(x2)" + cones).objective.smoothness.L0 > 4e30


def test_a_distance_bends_across_the_radius_too():
    """Here the second derivative along the radius is only 0.06."""
    across = _bending(sympy.exp(-(X**2)) + X**4 / 100, is_radial=True)
    assert float(across.subs(X, 0.5**0.5)) == pytest.approx(2 * math.exp(-0.5) - 0.02)


def test_kinks_are_placed_exactly():
    assert Instance("abs(3*x - 1) + max(0, x)^2").objective.kinks == (((Fraction(1, 3),), (1,)),)
    assert Instance("relu(2*x2 - x3 - 1)").objective.kinks == (((0, 0.5, 0), (0, 1, -0.5)),)


@pytest.fixture(scope="module")
def campaign():
    with pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(Path(__file__).parents[1] / "benchmarks")
        return importlib.import_module("formula_rules")


@pytest.mark.parametrize("seed", [1, 3, 4, 6])
def test_random_formulas_withstand_both_attacks(campaign, seed):
    _, text, ratios = campaign.attack(seed, rounds=2)
    assert max(ratios.values()) <= 1 + 1e-9, text


def test_the_separate_check_can_fail(campaign):
    _, f = campaign.random_formula(0)
    setting = Instance(" + ".join(f.texts), start=0.5).setting()
    false = setting.replace(
        L0=setting.L0 / 3, Lp=setting.Lp / 3, gap=setting.gap / 2, grad_norm=setting.grad_norm / 9
    )
    assert min(campaign.ratios(f, false, np.array([0.5])).values()) > 1.1
