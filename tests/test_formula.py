"""The parser, and the evaluation and differentiation of what it reads."""

import mpmath
import numpy as np
import pytest
import sympy

from adambounds.arithmetic.backends import mpmath_backend
from adambounds.errors import InputError
from adambounds.problems.formulas.objectives import read_formula
from adambounds.problems.formulas.parser import parse

x, y = sympy.symbols("x y")
NAMES = {"x": x, "y": y}


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("0.1*x", x / 10),
        ("2*x^2 + 1", 2 * x**2 + 1),
        ("-x^2", -(x**2)),
        ("2^3^2", 512),
        ("x - y - 1", x - y - 1),
        ("x / y / 2 * 3", 3 * x / (2 * y)),
        (" x −\n 1e-3 ", x - sympy.Rational(1, 1000)),
        ("ln(x) + pi*e", sympy.log(x) + sympy.pi * sympy.E),
        ("+".join(["x"] * 900), 900 * x),
    ],
    ids=lambda value: str(value)[:20],
)
def test_reads_exactly(text, expected):
    assert parse(text, NAMES) == expected


def test_takes_extra_functions():
    assert parse("twice(x)", NAMES, {"twice": lambda u: 2 * u}) == 2 * x


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "must be a formula"),
        ("2x", "must be a formula"),
        ("z + 1", "unknown name z"),
        ("x.real", "only numbers"),
        ("[x]", "only numbers"),
        ("True", "only numbers"),
        ("x # + y", "#"),
        ("0x10", "decimal"),
        ("gamma(x)", "must not call gamma"),
        ("sin(x, y)", "2 arguments"),
        ("1/0", "real and finite"),
        ("x/0", "real and finite"),
        ("sqrt(-1)", "real and finite"),
        ("9^9^9", "exponents"),
        ("((2*x)^900)^900", "constant|exponents"),
        ("exp(1e18*log(2) + x)", "exponents"),
        ("exp(exp(exp(100)))", "constant"),
        ("1e999999999", "numerals"),
        ("sin(" * 50 + "x" + ")" * 50, "nested"),
        ("(" * 500 + "x" + ")" * 500, "formula|nesting"),
        ("x+" * 20_000 + "x", "characters"),
    ],
    ids=lambda value: value[:20],
)
def test_refuses(text, cause):
    with pytest.raises(InputError, match=cause):
        parse(text, NAMES)


def test_text_is_never_run(tmp_path):
    with pytest.raises(InputError):
        parse(f"open({str(tmp_path / 'made')!r}, 'w')", NAMES)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    "text",
    [
        "abs(x1 - x2)^2.7 + sqrt(1 + x1^2)^3",
        "max(x1, x2, 0.3)^2 + min(x1, 0)^2",
        "atan(x1*x2)^2 + asinh(x1)^2 + tanh(x2) + tan(x1/9)^2",
        "2^x1 + (1 + x2^2)^sin(x1) + softplus(x1) + sigmoid(x2)",
        "cosh(x1) * log(2 + cos(pi*x2)) + abs(log(1 + x1^2) - 1)^3",
    ],
)
def test_gradient_matches_numerical_differentiation(text):
    formula, context = read_formula(text), mpmath.mp.clone()
    context.dps = 40
    xp = mpmath_backend(context)
    for point in np.random.default_rng(0).normal(size=(4, 2)).tolist():
        slopes = [context.diff(lambda *p: formula.value(p, xp), point, order) for order in ((1, 0), (0, 1))]
        np.testing.assert_allclose(formula.gradient(np.array(point)), np.array(slopes, float), rtol=1e-12)
