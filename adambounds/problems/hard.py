"""The hard instances of Appendices E and F: each an objective with its oracle, started at 0."""

from collections.abc import Sequence
from dataclasses import dataclass
from fractions import Fraction
from functools import cache
from typing import Any

from flint import arb

from adambounds.arithmetic.backends import BALLS, Backend, Value
from adambounds.arithmetic.balls import precision
from adambounds.arithmetic.exact import Numeral, exact
from adambounds.arithmetic.program import Program
from adambounds.arithmetic.reading import integer, positive
from adambounds.arithmetic.rounding import DOWN, UP, rounded
from adambounds.errors import refuse
from adambounds.problems.backends import rational
from adambounds.problems.formulas.smoothness import Smoothness
from adambounds.problems.noise import Answer, Law, Moments, Query, Spike, Staircase, named_parts
from adambounds.problems.piecewise import PiecewiseLinear

MAX_BLOCKS = 100
HARD = {"plateau": "plateau:ALPHA_BAR:DELTA:T", "staircase": "staircase:N"}


@dataclass(frozen=True)
class ForcedSpike(Law):
    """The spikes (54), given the event (55): just one, upwards, at a time uniform on 1..``until``."""

    height: Any
    until: Any
    name = "forced-spike"
    remembers = True

    def noise(self, xp: Backend, numbers: Sequence[Value], variate: Value, query: Query) -> Answer:
        height, until = numbers
        strikes = (query.memory < 1) & (variate * (until - query.t + 1) < 1)
        return xp.where(strikes, height, 0), xp.where(strikes, 1, query.memory)

    def moments(self) -> Moments:
        raise refuse("noise", self, "is conditioned on an event, so it is biased and Assumption 3.3 fails")


@cache
def _plateau_formulas() -> Program:
    from adambounds.theory import lower  # it is slow to load, and few commands need it

    return Program.of(lower.definitions("PLATEAU"))


def plateau(alpha_bar: Numeral, delta: Numeral, T: Numeral) -> tuple[PiecewiseLinear, Spike]:
    """(52) to (54). The irrational scales are rounded at 30 digits: the height chi up, the spike H down."""
    a, T = rational(positive(alpha_bar, "alpha_bar"), "alpha_bar"), integer(T, "T", 4, 10**12)
    level = rational(delta, "delta")
    if not (level * T >= 1 and level <= Fraction(1, 2)):
        raise refuse("delta", delta, f"must be from 1/T to 1/2 for the plateau, where T = {T}")
    formulas = _plateau_formulas().function(("chi", "H", "L"), (), BALLS)
    with precision(256):
        scales = formulas({"alpha_bar": exact(a).ball(), "delta": exact(level).ball(), "T": arb(T)})
    chi, H, L = (rounded(x, 30, side).fraction() for x, side in zip(scales, (UP, DOWN, DOWN), strict=True))
    knots: list[tuple[Numeral, Numeral]] = [(-2 * L, 0), (-L, chi), (-a / 8, chi), (0, 0)]
    return PiecewiseLinear(knots, f"plateau:{exact(a)}:{exact(level)}:{T}"), Spike(H, 2 * level / T)


def staircase(n: Numeral) -> tuple[PiecewiseLinear, Law]:
    """(57) to (59), with n blocks. Appendix F proves L0 = Lp = 1 for p = 1."""
    n = integer(n, "the staircase's N", 1, MAX_BLOCKS)
    knots = [(-2, 0), *((x, 2 ** (x // 2 + 1)) for x in range(2 * n + 1))]
    return PiecewiseLinear(knots, f"staircase:{n}", Smoothness(*[Fraction(1)] * 3)), Staircase()


def read_hard(text: str) -> tuple[PiecewiseLinear, Law] | None:
    """The hard instance that the text names, if any."""
    name, *numbers = named_parts(text)
    if name not in HARD:
        return None
    if len(numbers) != HARD[name].count(":"):
        raise refuse("objective", text, f"must have the form {HARD[name]}")
    return plateau(*numbers) if name == "plateau" else staircase(*numbers)
