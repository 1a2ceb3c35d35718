"""Interval arithmetic, and the f* that it proves."""

import math

import numpy as np
import pytest

from adambounds.errors import InputError
from adambounds.problems.backends import ELEMENTARY, FLOATS
from adambounds.problems.formulas.ranges import RANGES, Range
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


@pytest.mark.parametrize("objective", ["sin(x) + cos(x)", "log(x)", "-log(1 + x^2)", "x1*x2 + x1^2/9 + x2^2"])
def test_an_unproved_f_star_is_asked_for(objective):
    with pytest.raises(InputError, match="f_star is needed"):
        Instance(objective).f_star  # noqa: B018


def test_a_given_f_star_is_used_unless_the_objective_goes_lower():
    assert Instance("sin(x) + cos(x)", f_star=-1.5).f_star == -1.5
    with pytest.raises(InputError, match="f_star = 0: must be at most"):
        Instance("x^4/4 - x^2/2", start=3, f_star=0)


@pytest.mark.parametrize("name", [*ELEMENTARY, "abs", "sign", -3, -2, 2, 3])
def test_ranges_hold_every_value(name):
    rng, checked = np.random.default_rng(1), 0
    for _ in range(100):
        low, high = np.sort(rng.normal(size=2) * 10 ** rng.uniform(-2, 2)).tolist()
        points = np.linspace(low, high, 50)
        given = Range(low, high if rng.random() < 0.8 else math.inf)
        try:
            image = given**name if isinstance(name, int) else getattr(RANGES, name)(given)
        except ArithmeticError:
            continue
        values = points**name if isinstance(name, int) else getattr(FLOATS, name)(points)
        slack = 1e-15 * abs(values)
        assert np.all((image.low <= values + slack) & (values - slack <= image.high))
        checked += 1
    assert checked > 10
