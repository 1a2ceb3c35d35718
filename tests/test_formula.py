"""The parser, and the evaluation and differentiation of what it reads."""

import mpmath
import numpy as np
import pytest
import sympy
from flint import arb

from adambounds.arithmetic.backends import BALLS, mpmath_backend
from adambounds.arithmetic.balls import precision
from adambounds.errors import InputError
from adambounds.problems.backends import ARRAYS
from adambounds.problems.formulas.objectives import read_formula
from adambounds.problems.formulas.parser import parse
from adambounds.problems.formulas.ranges import RANGES, Range
from adambounds.problems.formulas.stable import stable
from adambounds.problems.formulas.symbolic import program
from adambounds.simulation.compiler.elementary import vectors
from adambounds.simulation.compiler.simd import Compiled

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


@pytest.mark.parametrize(
    ("text", "advice"),
    [
        ("x^2 + y^2", "x1, x2"),
        ("x0^2 + x1^2", "x1, x2"),
        ("x[1]^2", "x1, x2"),
        ("x_1^2", "x1, x2"),
        ("sin^2(x)", r"sin\(x\)\^2"),
        ("cosh**3 (x)", r"cosh\(x\)\^3"),
        ("2x^2", r"2\*x"),
        ("(x - 1)(x + 1)", r"2\*x"),
        ("|x|^3", r"abs\(x\)"),
        ("f(x) = x^2", "right of ="),
        ("np.exp(x)", "exp without np"),
        (r"\frac{x^2}{2}", "LaTeX"),
        ("x if x > 0 else 0", "max, min and abs"),
    ],
)
def test_another_notation_is_shown_the_right_one(text, advice):
    with pytest.raises(InputError, match=f"; write .*{advice}"):
        read_formula(text)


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


def softplus(u):
    return mpmath.log1p(mpmath.exp(u))


def sigmoid(u):
    return 1 / (1 + mpmath.exp(-u))


# A value, its slope, and ways to type it.
STABLE = {
    "softplus": (
        softplus,
        sigmoid,
        ["softplus(x)", "log(1+exp(x))", "ln(e^x+1)", "log1p(exp(x))", "-log(sigmoid(-x))",
         "-log(1-sigmoid(x))", "x+log(1+exp(-x))", "-log(1/(1+exp(x)))",
         "log(2+2*exp(x))-log(2)", "-log((1-tanh(x/2))/2)"],
    ),
    "log sigmoid": (
        lambda u: softplus(-u),
        lambda u: -sigmoid(-u),
        ["-log(sigmoid(x))", "-logsigmoid(x)", "-log(exp(x)/(1+exp(x)))", "log(1+exp(x))-x",
         "log(1+1/exp(x))"],
    ),
    "log cosh": (
        lambda u: mpmath.log1p(2 * mpmath.sinh(u / 2) ** 2),
        mpmath.tanh,
        ["log(cosh(x))", "logcosh(-x)", "log((exp(x)+exp(-x))/2)", "log(cosh(x)^2)/2", "-log(1/cosh(x))"],
    ),
    "sigmoid": (
        sigmoid,
        lambda u: sigmoid(u) * sigmoid(-u),
        ["sigmoid(x)", "1/(1+exp(-x))", "exp(x)/(1+exp(x))", "1-1/(1+exp(x))", "(1+tanh(x/2))/2"],
    ),
    "log-sum-exp": (
        lambda u: softplus(softplus(u) + u),
        lambda u: sigmoid(softplus(u) + u) * (1 + sigmoid(u)),
        ["log(1+exp(x)*(1+exp(x)))"],
    ),
}  # fmt: skip
POINTS = np.array([0, 1e-9, 0.3, 1, 19, 21, 40, 800, 1e5, 1e100, 1e300, 1.5]) * [[1], [-1]]


def in_every_backend(formula, points):
    """The value and the slope at each point, in compiled code, numpy, mpmath, balls and ranges."""

    def both(xp, x):
        return formula.value([x], xp), formula.gradient([x], xp)[0]

    def trace(code, x, values, slopes, count):
        with code.loop(0, count, 8) as i:
            values[i], slopes[i] = both(vectors(code, 8), x[i])

    compiled = np.empty((2, len(points)))
    Compiled(trace, "fffi", 8)(points, *compiled, len(points))
    yield compiled.T
    yield np.transpose([formula.value([points]), formula.gradient([points])[0]])
    context = mpmath.mp.clone()
    xp = mpmath_backend(context)
    yield [both(xp, context.mpf(x)) for x in points]
    with precision(64):
        yield [both(BALLS, arb(x)) for x in points.tolist()]
        ranges = [both(RANGES, Range.of(x)) for x in points.tolist()]
    yield [[found.low for found in pair] for pair in ranges]
    yield [[found.high for found in pair] for pair in ranges]


@pytest.mark.parametrize("name", STABLE)
def test_stable_in_every_backend_however_it_is_typed(name):
    value, slope, texts = STABLE[name]
    formulas, points = [read_formula(text) for text in texts], POINTS.ravel()
    assert len({formula.structure for formula in formulas}) == 1
    with mpmath.workdps(30):
        expected = np.array([[value(x), slope(x)] for x in map(mpmath.mpf, points)], dtype=float)
    for found in in_every_backend(formulas[0], points):
        np.testing.assert_allclose(np.array(found, dtype=float), expected, rtol=1e-14, atol=1e-300)


def test_the_stable_form_is_the_same_function():
    rng, x = np.random.default_rng(0), sympy.Symbol("x", real=True)
    leaves = [
        "exp({})",
        "exp(-{})",
        "cosh({})",
        "sigmoid({})",
        "2^{}",
        "(1+tanh({}))",
        "(1-sigmoid({}))",
        "3",
    ]
    nodes = [
        "({}+{})",
        "({}*{})",
        "({}/{})",
        "({}+2*{})^2",
        "sqrt({}/{})",
        "(1+{})^-2*{}",
        "(1+log(1+{}*{}))",
    ]

    def positive(depth):
        if not depth:
            return rng.choice(leaves).format(rng.choice(["x", "x", "(2*x)", "(1-x)"]))
        return rng.choice(nodes).format(positive(depth - 1), positive(rng.integers(depth)))

    for _ in range(20):
        plain = parse(f"log({positive(2)}) - x", {"x": x})
        at = {"x": rng.uniform(-2, 2)}
        (found,), (expected,) = (program(form).evaluate(ARRAYS, at) for form in (stable(plain), plain))
        assert found == pytest.approx(expected, rel=1e-9, abs=1e-12), plain


def test_a_long_constant_survives_in_floats():
    assert read_formula("1.01^200 * x^2").value([1.0]) == pytest.approx(1.01**200, rel=1e-13)
