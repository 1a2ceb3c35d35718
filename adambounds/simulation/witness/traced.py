"""A trap and Adam's settings as arrays, and the same trap inside a compiled kernel."""

from __future__ import annotations

import math
from typing import Any, NamedTuple

import numpy as np

from adambounds.simulation.compiler.elementary import vectors
from adambounds.simulation.compiler.simd import Lanes, Memory
from adambounds.simulation.pieces import KEPT, piece_table, value_and_slope
from adambounds.simulation.witness.shapes import heights
from adambounds.simulation.witness.trap import Trap
from adambounds.theory.algorithm import auxiliary, update


class Numbers(NamedTuple):
    alpha: Any
    beta1: Any
    kappa: Any
    eps: Any
    spike: Any
    chance: Any
    positive: Any  # the probability of a positive spike
    uphill: Any
    push: Any  # the two values of the noise, in standard deviations
    pull: Any
    copies: Any
    A: Any  # these three for one coordinate
    B: Any
    C: Any
    rho1: Any
    half_rho2: Any


def pack(trap: Trap, x: Any, alpha_bar: float) -> tuple[np.ndarray, np.ndarray, bool]:
    """The ``Numbers``, the table of pieces, and whether the variance is more than B h^2 + C.

    A piece is measured from its end nearer to 0: the other may be so far out as to cancel.
    """
    k, q = trap.copies, trap.uphill
    A, B = x.A if x.rho1 else 0, x.B if x.rho2 else 0  # a power 0 makes its term a constant
    C = x.C + (x.A - A) + (x.B - B)
    positive = (trap.chance + (trap.spike and trap.start_slope / trap.spike)) / 2
    adam = alpha_bar / math.sqrt(x.T), x.beta1, 1 / x.T, x.eps
    oracle = trap.spike, trap.chance, positive, q, -math.sqrt((1 - q) / q), math.sqrt(q / (1 - q))
    numbers = Numbers(*adam, *oracle, k, A / k, B / k, C / k, x.rho1, x.rho2 / 2)
    knots, h = np.transpose(trap.knots)
    pieces = np.arange(len(knots) + 1)
    starts = np.append(-math.inf, knots)
    inner = np.where(starts < 0, pieces, pieces - 1)
    curvatures = [0, *(np.diff(h) / np.diff(knots)), 0]
    table = np.column_stack([knots[inner], h[inner], heights(trap.knots)[inner], curvatures, starts])
    return np.array(numbers), piece_table(table), bool(A or (B and x.rho2 != 2))


class TracedTrap:
    """One of the k coordinates, which move as one."""

    def __init__(self, numbers: Memory, table: Memory, has_powers: bool) -> None:
        self.table, self.has_powers, self.xp = table, has_powers, vectors(table.code, table.width)
        self.numbers = Numbers._make(map(numbers.broadcast, range(len(Numbers._fields))))

    def phi(self, point: Lanes) -> tuple[Lanes, Lanes]:
        """The value and the slope."""
        return value_and_slope(
            self.table, point.code.scratch(KEPT * point.width, point.width), point.width, point
        )

    def variance(self, f: Lanes, h: Lanes) -> Lanes:
        """The most that Assumption 3.3 allows."""
        xp, n = self.xp, self.numbers

        def power(base: Lanes, exponent: Lanes) -> Lanes:
            return xp.where(base > 0, xp.exp(exponent * xp.log(n.copies * base)), 0)

        if self.has_powers:
            growth = n.A * power(f, n.rho1) + n.B * power(h * h, n.half_rho2) - h * h
        else:
            growth = (n.B * n.copies - 1) * (h * h)
        return xp.maximum(xp.number(0), growth + n.C)

    def answer(self, theta: Lanes, f: Lanes, h: Lanes, uniform: Lanes) -> Lanes:
        xp, n = self.xp, self.numbers
        noise = xp.sqrt(self.variance(f, h)).intrinsic("copysign", h)
        noise *= xp.where(uniform < n.uphill, n.push, n.pull)
        at_start = xp.where(uniform < n.positive, n.spike, xp.where(uniform < n.chance, -n.spike, 0))
        return xp.where((xp.abs(theta) <= 0) & (n.chance < 1), at_start, h + noise)

    def step(self, theta: Lanes, m: Lanes, v: Lanes, g: Lanes) -> tuple[Lanes, Lanes, Lanes, Lanes]:
        """The next theta, m and v, and phi at the next z."""
        n = self.numbers
        moved, m, v, _ = update(theta, m, v, g, n.alpha, n.beta1, n.kappa, n.eps, self.xp.sqrt)
        return moved, m, v, self.phi(auxiliary(moved, theta - moved, n.beta1))[0]
