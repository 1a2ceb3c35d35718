"""Interval arithmetic, and the f* that it proves."""

import math

import numpy as np
import pytest
from sympy import Symbol

from adambounds.arithmetic.balls import precision
from adambounds.arithmetic.rigorous import ELEMENTARY
from adambounds.errors import InputError
from adambounds.problems.backends import ARRAYS
from adambounds.problems.formulas.parser import parse
from adambounds.problems.formulas.ranges import Range, image
from adambounds.problems.formulas.stable import stable
from adambounds.problems.formulas.symbolic import X, derivative, program
from adambounds.problems.formulas.tails import HalfLine
from adambounds.problems.instance import Instance

ROSENBROCK = "+".join(f"100*(x{i + 1} - x{i}^2)^2 + (1 - x{i})^2" for i in range(1, 10))


@pytest.mark.parametrize(
    ("objective", "f_star"),
    [
        ("cosh(x)", 1),
        ("exp(x)", 0),
        ("softplus(x) + 2", 2),
        ("x^4/4 - x^2/2", -0.25),
        ("exp(x) - 2*x", 2 - 2 * math.log(2)),
        ("x^2 - 2000*x", -1e6),
        ("x^2 - 10*cos(2*pi*x)", -10),
        ("3*x^4 - 4*x^3 - 12*x^2", -32),  # a second local minimum, -5, lies nearer the origin
        ("sin(x) + cos(x)", -math.sqrt(2)),
        ("x*exp(x)", -1 / math.e),
        ("log(1 + exp(x)) - x", 0),
        ("abs(x - 1) + abs(x + 2)", 3),
        ("1e-20*(x^4 - x^2) + 1e-20", 0.75e-20),
        ("(x1 + x2 - 1)^2 + (x1 + x2 - 3)^2", 2),
        ("x1^2 + 4*x1*x2 + 4*x2^2 + x1 + 2*x2", -0.25),
        ("tanh(x) + 2.5*exp(sin(x))", 2.5 / math.e - 1),
        ("log(cosh(x/3)) - x/3", -math.log(2)),
        ("softplus(x) - softplus(x - 1)", 0),
        (ROSENBROCK, 0),
        ("x1^4 + x2^4 + x1*x2", -1 / 8),
        ("x1^2 + x1*x2 + x2^2 - 3*x1", -3),
        ("x1^2 + x2^2 + log(cosh(x1 - x2)) - 2*x1 - 2*x2", -2),
    ],
    ids=lambda value: str(value)[:24],
)
def test_f_star_is_a_tight_lower_bound(objective, f_star):
    found = float(Instance(objective).f_star)
    assert f_star - 2e-12 * max(1, abs(f_star)) <= found <= f_star + 1e-15


def test_f_star_of_a_sum_counts_every_coordinate():
    assert Instance("cosh(x)", d=7).f_star == 7


@pytest.mark.parametrize("objective", ["sin(x) + cos(pi*x)", "log(x)", "-log(1 + x^2)"])
def test_an_unproved_f_star_is_asked_for(objective):
    with pytest.raises(InputError, match="f_star is needed"):
        Instance(objective).f_star  # noqa: B018


@pytest.mark.parametrize("objective", ["x1*x2 + x1^2/9 + x2^2", "x1^2 - x2^2", "(x1 - x2)^2 + x1/1e200"])
def test_a_quadratic_without_a_minimum_has_no_gap(objective):
    with pytest.raises(InputError, match=r"bounded below|f_star is needed"):
        Instance(objective).setting()


def test_a_loose_lower_bound_still_gives_a_gap():
    instance = Instance("sin(x) + cos(pi*x)", start=0)
    assert not instance.knows_f_star
    assert (instance.setting().gap, instance.setting().source) == (3, "proved")


def test_a_given_f_star_is_used_unless_the_objective_goes_lower():
    assert Instance("sin(x) + cos(x)", f_star=-1.5).f_star == -1.5
    with pytest.raises(InputError, match="f_star = 0: must be at most"):
        Instance("x^4/4 - x^2/2", start=3, f_star=0)


def random_range(rng):
    """A range, perhaps unbounded or with an end at 0, and points in it."""
    low, high = np.sort(rng.normal(size=2) * 10 ** rng.uniform(-2, 2) * (rng.random(2) < 0.85)).tolist()
    given = Range.of(low if rng.random() < 0.85 else -math.inf, high if rng.random() < 0.85 else math.inf)
    return given, rng.permutation(np.linspace(low, high, 30))


def holds(found, values):
    slack = 1e-12 * abs(values)
    return np.all((float(found.low) <= values + slack) & (values - slack <= float(found.high)))


UNARY = [*ELEMENTARY, "abs", "softplus", "sigmoid", "logsigmoid", "logcosh"]


@pytest.mark.parametrize(
    "text",
    [
        *(f"{name}(x)" for name in UNARY),
        *("x^-3", "x^-2", "x^2", "x^3", "abs(x)^2.7", "abs(x)^y", "1/cosh(x)"),
        *("x*y", "x/y", "x - y", "max(x, y)", "min(x, y)"),
    ],
)
def test_ranges_hold_every_value_and_slope(text):
    rng, checked = np.random.default_rng(1), 0
    formula = stable(parse(text, {"x": X, "y": Symbol("y", real=True)}))
    for part in (formula, derivative(formula)):
        for _ in range(25):
            (xs, x), (ys, y) = random_range(rng), random_range(rng)
            with precision(128), np.errstate(all="ignore"):
                if found := image(part, x=xs, y=ys):
                    values = np.atleast_1d(program(part).evaluate(ARRAYS, {"x": x, "y": y})[0])
                    assert holds(found, values[np.isfinite(values)])
                    checked += 1
    assert checked > 5


@pytest.mark.parametrize(
    "text",
    [
        *("x^4 - 30*x^2", "x^3*exp(-x)", "x^2/(1 + x^2)", "sinh(x)/cosh(x - 1)", "x^2*exp(-x^2)", "2^x/x^2"),
        *("softplus(3*x)/x", "x*sigmoid(x)", "log(cosh(x))/x", "log(1 + x^2)/x", "x^2/cosh(x)"),
        *(
            "max(x, 5, x^2/9)/x",
            "min(x, 3)/x",
            "sqrt(1 + x^2)*sin(x)/x",
            "exp(x)*softplus(-x)",
            "asinh(x)/x",
            "x*atan(1/x)",
        ),
    ],
)
@pytest.mark.parametrize("start", [0.5, -7])
def test_tails_hold_every_value(text, start):
    formula = stable(parse(text, {"x": X}))
    with precision(128):
        found = HalfLine(start).image(formula)
    assert holds(found, program(formula).evaluate(ARRAYS, {"x": start * np.geomspace(1, 50, 400)})[0])
