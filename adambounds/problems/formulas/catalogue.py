"""Named objectives, and constants of Assumption 3.2 that are proved for a formula in x.

A sum over coordinates has the constants of its term. The proofs are in docs/simulation.md.
"""

from __future__ import annotations

from fractions import Fraction
from math import isfinite
from typing import NamedTuple

import sympy
from flint import arb

from adambounds.arithmetic.balls import precision
from adambounds.arithmetic.rounding import round_up
from adambounds.problems.backends import BALLS
from adambounds.problems.formulas.brackets import curvature
from adambounds.problems.formulas.symbolic import X

CATALOGUE = {
    "quadratic": "x**2/2",
    "quartic": "x**4/4",
    "cosh": "cosh(x) - 1",
    "exponential": "exp(x)",
    "bounded": "x**2/(1 + x**2)",
}


class Smoothness(NamedTuple):
    L0: Fraction
    Lp: Fraction
    p: Fraction

    @classmethod
    def lipschitz(cls, constant: Fraction) -> Smoothness:
        """For a globally Lipschitz gradient, any positive split of its constant is valid."""
        half = constant / 2 or Fraction(1, 10**6)
        return cls(half, half, Fraction(0))

    def scaled(self, factor: Fraction) -> Smoothness:
        """The constants of ``factor * f``. For p > 0, a smaller Lp would claim a wider radius."""
        if not self.p:
            return Smoothness.lipschitz((self.L0 + self.Lp) * factor)
        with precision(128):
            growth = BALLS.number(max(factor, Fraction(1))) ** BALLS.number(1 - self.p)
        return Smoothness(self.L0 * factor, self.Lp * round_up(growth, 12).fraction(), self.p)


def proved_smoothness(formula: sympy.Expr) -> Smoothness | None:
    """For a multiple of a known shape plus a constant, or wherever f'' is provably bounded."""
    with precision(128):
        by_log_2 = round_up(1 / arb.const_log2(), 12).fraction()
    exponential = Smoothness(Fraction(1, 10**6), by_log_2, Fraction(1))  # any L0 > 0 would do
    known = {
        X**4: (4, Smoothness(Fraction(13, 64), Fraction(4), Fraction(2, 3))),
        sympy.cosh(X): (1, Smoothness(by_log_2 * 3 / 4, by_log_2, Fraction(1))),
        sympy.exp(X): (1, exponential),
        sympy.exp(-X): (1, exponential),
        X**2 / (1 + X**2): (1, Smoothness.lipschitz(Fraction(2))),
        sympy.log(1 + X**2): (1, Smoothness.lipschitz(Fraction(2))),
        sympy.sqrt(1 + X**2): (1, Smoothness.lipschitz(Fraction(1))),
        sympy.log(sympy.cosh(X)): (1, Smoothness.lipschitz(Fraction(1))),
        sympy.log(1 + sympy.exp(X)): (1, Smoothness.lipschitz(Fraction(1, 4))),
    }
    factor, shape = formula.as_independent(X, as_Add=True)[1].as_coeff_Mul()
    if shape in known and factor > 0:
        divisor, constants = known[shape]
        return constants.scaled(Fraction(factor.p, factor.q) * divisor)
    largest = max(map(abs, curvature(formula)))
    return Smoothness.lipschitz(round_up(largest, 6).fraction()) if isfinite(largest) else None
