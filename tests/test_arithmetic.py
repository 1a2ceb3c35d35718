import os
import random
import subprocess
import sys
from decimal import ROUND_CEILING, ROUND_FLOOR, Context, Decimal
from fractions import Fraction

import mpmath
import numpy as np
import pytest
import sympy as sp
from flint import arb

from adambounds import InputError, exact
from adambounds.arithmetic.backends import BALLS, FLOATS
from adambounds.arithmetic.balls import precision, to_mpf
from adambounds.arithmetic.program import Program
from adambounds.arithmetic.rounding import round_down, round_up


@pytest.mark.parametrize(
    ("numeral", "value"),
    [
        (0.1, Fraction(1, 10)),
        (np.float32(0.1), Fraction(1, 10)),
        (np.int64(7), 7),
        (" 2 / 3 ", Fraction(2, 3)),
        ("2^-100", Fraction(1, 2**100)),
        ("2**(-3)", Fraction(1, 8)),
        ("-2^2", -4),
        ("1_000.5E+1", 10005),
        (".5", Fraction(1, 2)),
        (Decimal("1e-400"), Fraction(1, 10**400)),
        (sp.Rational(2, 7), Fraction(2, 7)),
        (mpmath.mpf(3) / 8, Fraction(3, 8)),
    ],
)
def test_numerals_are_read_exactly(numeral, value):
    assert exact(numeral).fraction() == value
    assert hash(exact(numeral)) == hash(value)


@pytest.mark.parametrize(
    "numeral",
    [
        *(
            "",
            "nan",
            "inf",
            "1,5",
            "1/0",
            "0^-1",
            "2^0.5",
            "1 2",
            "*2",
            "--1",
            "1e",
            "0x10",
            "__import__('os')",
        ),
        *("3^99999999", "1e" + "9" * 200, "9" * 5000, "\x1b[2J", float("nan"), mpmath.inf, True, None, [1]),
    ],
    ids=lambda numeral: repr(numeral)[:12],
)
def test_bad_numerals_are_refused_by_name(numeral):
    with pytest.raises(InputError, match=r"^L0 = .*: must") as caught:
        exact(numeral, "L0")
    assert str(caught.value).isprintable()
    assert len(str(caught.value)) < 200


def test_order_text_and_rounding_agree_with_fractions():
    rng = random.Random(0)

    def draw():
        bottom = rng.choice([1, 1, 3, 2**70, 999_983])
        return Fraction(rng.randint(-(10**6), 10**6), bottom) * Fraction(10) ** rng.choice(
            [-400, -3, 0, 5, 400]
        )

    for _ in range(500):
        x, digits = draw(), rng.randint(1, 12)
        y = rng.choice([draw(), x, x * (1 + Fraction(1, 10**60))])
        assert (exact(x) < exact(y), exact(x) == exact(y), exact(x) >= exact(y)) == (x < y, x == y, x >= y)
        assert exact(str(exact(x))).fraction() == x
        for function, mode in ((round_up, ROUND_CEILING), (round_down, ROUND_FLOOR)):
            expected = Context(prec=digits, rounding=mode).divide(x.numerator, x.denominator)
            assert function(exact(x), digits).fraction() == Fraction(expected)


def test_huge_exponents_are_never_written_out():
    T = exact("1.5e92254222")
    assert T.is_integer()
    assert (
        exact("1.4999999999999999999999999999e92254222") < T < exact("1.5000000000000000000000001e92254222")
    )
    assert (str(round_up(T, 1)), str(round_down(T, 2))) == ("2e92254222", "1.5e92254222")
    binary = exact(mpmath.ldexp(3, -(10**9)))
    assert exact(str(binary)) == binary


def test_mpmath_numbers_lie_outside_the_ball():
    rng = random.Random(1)
    for _ in range(500):
        with precision(rng.choice([8, 53, 200])):
            ball = arb(rng.randint(-50, 50), rng.choice([0, 0, 1e-30, 1e-3, 99])) / rng.choice([1, 3, 1024])
        low, high = (exact(to_mpf(ball, side)) for side in (-1, 1))
        with precision(2000):
            assert low.ball() <= ball.lower()
            assert ball.upper() <= high.ball()
            assert (high.ball() - low.ball()) <= 32 * ball.rad()


def test_generated_code_agrees_with_sympy_on_every_backend():
    x, y, z, u, v = sp.symbols("x y z u v", positive=True)
    first = sp.Piecewise((x ** sp.Rational(-3, 2) * y, (x > 1) & sp.Ne(z, 2)), (sp.exp(-x) / 3, True))
    second = sp.Max(u, y / z) ** z * sp.log(1 + x) + sp.Min(x, y) ** 2 - x * y * z
    program = Program.of({u: first, v: second})
    for values in ({"x": 4, "y": 3, "z": 5}, {"x": 4, "y": 3, "z": 2}, {"x": 1, "y": 7, "z": 3}):
        expected = float(
            second.subs(u, first).subs({sp.Symbol(k, positive=True): n for k, n in values.items()})
        )
        branch = program.branch({name: exact(n) for name, n in values.items()})
        balls = {name: arb(n) for name, n in values.items()}
        for (found,) in (
            program.function(("v",), branch, FLOATS)(values),
            program.function(("v",), branch, BALLS)(balls),
        ):
            assert float(found) == pytest.approx(expected, rel=1e-13)


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
def test_a_fork_while_another_thread_computes_does_not_deadlock():
    script = """
import os, signal, threading, adambounds as ab
from adambounds.arithmetic.balls import precision
inside, forked = threading.Event(), threading.Event()
def compute():
    with precision(99):
        inside.set()
        forked.wait()
threading.Thread(target=compute).start()
inside.wait()
if not (child := os.fork()):
    signal.alarm(20)
    os._exit(0 if ab.Setting(L=2, C=1, gap=1, d=1).steepest_start == 2 else 1)
forked.set()
raise SystemExit(bool(os.waitpid(child, 0)[1]))
"""
    assert subprocess.run([sys.executable, "-W", "ignore", "-c", script]).returncode == 0


def test_the_quick_reading_of_a_decimal_is_exact():
    rng = random.Random(0)
    for _ in range(500):
        whole, decimals = rng.randrange(10 ** rng.randint(1, 9)), rng.choice([0, 5, 125, 4096, 37])
        text = f"{whole}.{decimals}e{rng.randint(-40, 40)}"
        number, ratio = exact(text), Fraction(text)
        assert (number, float(number)) == (exact(ratio), float(ratio))
        assert [number > k for k in (0, 1, 2)] == [ratio > k for k in (0, 1, 2)]
        with precision(200):
            ball, true = number.ball(), arb(ratio.numerator) / ratio.denominator
            assert ball.overlaps(true)
            assert ball.rel_accuracy_bits() > 190


def test_limits_do_not_depend_on_how_a_number_is_spelled():
    assert exact("1.0e-4666").fraction() == Fraction(1, 10**4666)
    assert exact(f"1.0e-{10**100}") == exact(f"1e-{10**100}")
    with pytest.raises(InputError, match="exponent below 1e100"):
        exact(f"10e{10**100}")
