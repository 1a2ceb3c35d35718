"""Traps for Adam with a fixed beta2, which forgets a spike: a valley, and skewed noise that never stops.

They run on the ordinary simulator. As with the other traps, the search is untrusted.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from fractions import Fraction
from typing import Any

import numpy as np

from adambounds.algorithms.adam import Adam
from adambounds.arithmetic.backends import Backend, Value
from adambounds.document import Progress
from adambounds.problems.instance import Instance
from adambounds.problems.noise import Answer, Law, Moments, Query
from adambounds.simulation.simulate import simulate
from adambounds.simulation.witness.search import Search
from adambounds.simulation.witness.shapes import (
    INSIDE,
    Ramp,
    Recipe,
    joined,
    largest,
    probability,
    second_moment,
)
from adambounds.simulation.witness.trap import Trap, kurtosis
from adambounds.theorems.claims import Claim

_RUNS, _HILL_RUNS = 8, 48  # for each trap that the search tries
_MOST_COPIES = 1024
_INCLINE = 0.92  # a hill's slope, over the common value of the noise that pushes up it
_RESOLUTION = 1e-6


@dataclass(frozen=True)
class Skewed(Law):
    """Two values, of standard deviation ``sd``. With ``probability`` the noise pushes a step uphill.

    Where the slope is negative, that probability is ``climbing`` instead.
    """

    sd: Any
    probability: Any
    climbing: Any
    name = "skewed"

    def __post_init__(self) -> None:
        super().__post_init__()
        for field in ("probability", "climbing"):
            self.require(field, 0 < getattr(self, field) < 1, "above 0 and below 1")

    @property
    def numbers(self) -> tuple[Fraction, ...]:
        """The chance of a push, the push and the pull: where the slope is negative, and then elsewhere."""
        numbers: list[Fraction] = []
        for chance, sd in ((self.climbing, -self.sd), (self.probability, self.sd)):
            root = Fraction(math.sqrt(chance / (1 - chance)))
            numbers += chance, -sd / root, sd * root
        return tuple(numbers)

    def noise(self, xp: Backend, numbers: Sequence[Value], variate: Value, query: Query) -> Answer:
        chance, push, pull = (xp.where(query.slope < 0, numbers[i], numbers[i + 3]) for i in range(3))
        return xp.where(variate < chance, push, pull), query.memory

    def moments(self) -> Moments:
        return Moments(self.sd**2, self.sd**4 * max(kurtosis(self.probability), kurtosis(self.climbing)))


def instance(trap: Trap) -> Instance:
    """A trap that has an ``sd``, for ``simulate``."""
    law = Skewed(trap.sd, trap.uphill, trap.climbing or trap.uphill)
    return Instance(trap.phi, law, d=trap.copies, start=0)


def measured(
    trap: Trap, adam: Adam, T: int, claim: Claim, runs: int, seed: int, progress: Progress | None = None
) -> np.ndarray:
    """The claim's statistic in each run, before it is raised to its power.

    Slopes are rounded on the scale of the steepest one, so a run that stays far below that counts as 0.
    """
    outcome = simulate(instance(trap), T=T, optimiser=adam, runs=runs, seed=seed, progress=progress)
    steepest = max(abs(slope) for _, slope in trap.knots)
    is_resolved = outcome.stationarity > trap.copies * (_RESOLUTION * steepest) ** 2
    return np.where(is_resolved, getattr(outcome, claim.statistic.measure), 0)


def build(recipe: Recipe, x: Any, adam: Adam) -> Trap:
    """A straight descent that spends the gap, and then a bowl that is as curved as the class allows.

    In the layout "hill", the noise first carries the run up a gentle slope, which adds to what it can spend.
    """
    k = round(min(math.exp(max(recipe.copies, 0)), x.d, _MOST_COPIES))
    gap, lr, limits = INSIDE * x.gap / k, float(adam.lr), vars(x)
    ramp = Ramp(x, INSIDE, gap, lr / math.sqrt(adam.kappa))
    scale, curvature = math.sqrt(x.C / k) + x.eps, ramp.curvatures[0]
    spent_in_time = min(math.sqrt(gap * scale / (lr * x.T)) + gap / (lr * x.T), ramp.level_for(gap))
    stirred = math.sqrt(curvature * lr * x.C / (k * scale)) + max(0.0, curvature * lr - x.eps)
    slope = (spent_in_time or stirred) * math.exp(recipe.slope)
    wall = max(slope, stirred) * math.exp(recipe.wall)
    wall = min(wall, INSIDE * limits.get("G_coord", math.inf), INSIDE * limits.get("G_sample", math.inf))
    if not (x.B >= 1 and x.rho2 == 2):
        wall = largest(lambda h: second_moment(x, k, 0, h) / h**2, wall)

    has_hill = recipe.layout == "hill"
    uphill, climbing = probability(recipe.odds), probability(recipe.hill_odds if has_hill else recipe.odds)
    sd = min(_largest_sd(x, k, wall, push) for push in (uphill, climbing))
    incline = sd * math.sqrt((1 - climbing) / climbing) * _INCLINE
    first = min(
        incline if has_hill else slope, wall, ramp.level_for(gap), INSIDE * x.grad_norm / math.sqrt(k)
    )
    ascent, start = (lr * x.T * math.exp(recipe.hill), -first) if has_hill else (0.0, first)

    height = gap + ascent * first + ramp.depth(first)
    brink = min(wall, ramp.level_for(height / 2))  # the slope where the bowl begins
    slope = min(slope, brink)
    run = (height - 2 * ramp.depth(brink)) / slope if slope else 0.0
    descent = [(ascent, -start), *ramp.pieces(-start, -slope), (run, -slope), *ramp.pieces(-slope, -brink)]
    knots = joined([*descent, *ramp.pieces(-brink, wall)], start, ramp.pieces(start, wall))
    return Trap(knots, k, 0.0, 1.0, uphill, sd, climbing if has_hill else None)


def _largest_sd(x: Any, k: int, wall: float, uphill: float) -> float:
    """That the class allows each of k coordinates, at slopes up to ``wall``."""
    variance, limits = x.C / k, vars(x)
    if not (x.B >= 1 and x.rho2 == 2):  # the slope takes up some of the second moment
        slopes = wall * np.append(0, np.geomspace(1e-6, 1, 1000))
        variance = max(0.0, min(variance, 0.98 * np.min(second_moment(x, k, 0, slopes) - slopes**2)))
    return INSIDE * min(
        math.sqrt(min(variance, limits.get("C_coord", math.inf))),
        (limits.get("C4", math.inf) / (k * kurtosis(uphill))) ** 0.25,
        (limits.get("G_sample", math.inf) - wall) * math.exp(-abs(math.log(uphill / (1 - uphill))) / 2),
    )


@dataclass(kw_only=True)
class ValleySearch(Search):
    """For the valley on which ``claim`` needs the largest bound."""

    adam: Adam
    claim: Claim

    def explore(self) -> None:
        """The time that a hill takes varies widely, so it is judged on more runs."""
        valley = max(self.starts(), key=lambda recipe: self.score(recipe, _RUNS, 0.2))
        valley = self.climb(valley, ("slope", "odds", "wall", "copies"), (1, 0.5, 0.2, 0.1), _RUNS, 0.5)
        rare = -math.log(self.adam.kappa)
        hill = valley._replace(
            layout="hill", slope=valley.slope + 0.35, odds=rare - 0.9, hill=-2, hill_odds=rare + 3.1
        )
        if self.score(valley, _HILL_RUNS, 1.0):  # so that the two are ranked on equal terms
            self.climb(hill, ("hill", "slope", "hill_odds"), (0.5, 0.2), _HILL_RUNS, 1.0)

    def starts(self) -> Iterator[Recipe]:
        """The rare value of the noise comes about once while v remembers it, or is not rare."""
        rare = -math.log(self.adam.kappa)
        affordable = max(1.0, min(self.x.d, self.budget / (60 * _RUNS * self.x.T)))
        for slope, odds in ((0, rare), (0, 0), (4, 0), (-1, rare + 1), (1, rare + 3), (0, -rare)):
            for copies in dict.fromkeys((0.0, math.log(affordable))):
                yield Recipe("valley", slope=slope, odds=odds, copies=copies, wall=1.4)

    def _build(self, recipe: Recipe) -> Trap:
        return build(recipe, self.x, self.adam)

    def _estimate(self, trap: Trap, runs: int) -> float:
        self.run_cost = int(self.x.T) * trap.copies
        self.spent += runs * self.run_cost
        values = measured(trap, self.adam, int(self.x.T), self.claim, runs, self.seed)
        return float(np.nan_to_num(values, nan=0.0, posinf=0.0).mean())
