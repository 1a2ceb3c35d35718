"""The hard instances of Appendices E and F: each an objective with its oracle, started at 0."""

from __future__ import annotations

from fractions import Fraction

from adambounds.arithmetic.balls import precision
from adambounds.arithmetic.exact import Numeral, exact, integer, positive
from adambounds.arithmetic.rounding import round_down, round_up
from adambounds.errors import refuse
from adambounds.problems.backends import rational
from adambounds.problems.catalogue import Smoothness
from adambounds.problems.noise import Law, Spike, Staircase
from adambounds.problems.piecewise import PiecewiseLinear

MAX_BLOCKS = 100
HARD = {"plateau": "plateau:ALPHA_BAR:DELTA:T", "staircase": "staircase:N"}


def plateau(alpha_bar: Numeral, delta: Numeral, T: Numeral) -> tuple[PiecewiseLinear, Law]:
    """(52) to (54). The irrational scales are rounded at 30 digits: the height chi up, the spike H down."""
    a, T = rational(positive(alpha_bar, "alpha_bar"), "alpha_bar"), integer(T, "T", 4, 10**12)
    level = rational(delta, "delta")
    if not (level * T >= 1 and level <= Fraction(1, 2)):
        raise refuse("delta", delta, f"must be from 1/T to 1/2 for the plateau, where T = {T}")
    with precision(256):
        root = exact(level * T).ball().sqrt().sqrt()
        chi = round_up(1 / root, 30).fraction()
        L = a * round_down(16 * exact(8).ball().sqrt() * root, 30).fraction()
        H = round_down(exact(T / (2 * level)).ball().sqrt(), 30)
    knots = [(-2 * L, 0), (-L, chi), (-a / 8, chi), (0, 0)]
    return PiecewiseLinear(knots, f"plateau:{exact(a)}:{exact(level)}:{T}"), Spike(H, 2 * level / T)


def staircase(n: Numeral) -> tuple[PiecewiseLinear, Law]:
    """(57) to (59), with n blocks. Appendix F proves L0 = Lp = 1 for p = 1."""
    n = integer(n, "the staircase's N", 1, MAX_BLOCKS)
    knots = [(-2, 0), *((x, 2 ** (x // 2 + 1)) for x in range(2 * n + 1))]
    return PiecewiseLinear(knots, f"staircase:{n}", Smoothness(*[Fraction(1)] * 3)), Staircase()


def read_hard(text: str) -> tuple[PiecewiseLinear, Law]:
    name, *numbers = (part.strip() for part in text.lower().split(":"))
    if len(numbers) != HARD[name].count(":"):
        raise refuse("objective", text, f"must have the form {HARD[name]}")
    return plateau(*numbers) if name == "plateau" else staircase(*numbers)
