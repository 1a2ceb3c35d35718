"""A compass search over recipes. It is untrusted: what it finds is verified, and then run afresh."""

import math
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np

from adambounds.document import Progress
from adambounds.errors import InputError
from adambounds.setting import Setting
from adambounds.simulation.witness.forced import TILE, event_probability, forced_runs
from adambounds.simulation.witness.shapes import Recipe, build
from adambounds.simulation.witness.trap import Trap

STRIDES = {
    "spike_rate": 0.2,
    "lead_in": 0.2,
    "odds": 3.0,
    "copies": 2.0,
    "lean": 0.5,
    "slope": 0.7,
    "stiffness": 0.7,
}
_VALLEY_STRIDES = {"wall": 0.7, "hill": 0.4, "hill_odds": 0.7}
_OVERHEAD = 400_000  # the cost of building a trap, in steps
_ALWAYS = 3  # traps that are tried whatever the budget
_WORTHWHILE = 1.001
_AT_ONCE = 600.0  # a spike_rate so great that there is no wait, and no spike


@dataclass
class Search:
    """For the trap with the largest (1 - delta)-quantile of ``statistic``, within ``budget`` steps.

    Work is counted in steps and not in seconds, so that a seed fixes the result.
    """

    x: Any
    alpha_bar: float
    budget: float
    seed: int
    statistic: Literal["stationarity", "height"] = "stationarity"
    limit: int | None = None  # on the steps of a run
    progress: Progress | None = None
    spent: int = 0
    run_cost: int = 0  # on the last trap
    tried: dict[tuple[Trap, int], float] = field(default_factory=dict)

    def best_member(self, setting: Setting) -> Trap:
        """The best trap that is proved to be in the class. Those judged on more runs rank first."""
        self.explore()
        ranks = {(trap, runs): (score > 0, runs, score) for (trap, runs), score in self.tried.items()}
        for trap, _ in sorted(ranks, key=ranks.__getitem__, reverse=True):
            with suppress(InputError):  # a number that left the range of floats
                if not trap.unproved(setting):
                    return trap
        raise InputError("no witness was found: the constants are too extreme to be simulated in floats")

    def explore(self) -> None:
        best = max(self.starts(), key=lambda recipe: self.score(recipe, TILE, 0.4))
        best = self.climb(best, STRIDES, (1, 0.5, 0.25), 2 * TILE, 0.7)
        self.climb(best, ("spike_rate",), (0.5, 0.25, 0.1), 16 * TILE, 1.0)

    def starts(self) -> Iterator[Recipe]:
        """The likeliest first, as the budget may end early."""
        x, rare = self.x, math.log(self.x.T / self.x.delta) - 1
        stiffness = [0.0, math.log(0.49 * x.A / (x.L0 + x.Lp))] if x.A and x.B < 1 else [0.0]
        shapes = [
            Recipe("ridge", 0.25, lead_in=0.5),
            Recipe("slide", _AT_ONCE),
            Recipe("rebound", 0.25),
            Recipe("ridge", 0.7),
            Recipe("ridge", 2.5),
            *(Recipe("slide", _AT_ONCE, odds=odds) for odds in (-rare, rare, 3 - rare, 6 - rare)),
            Recipe("slide", math.log(x.T) / 2),
        ]
        for copies in dict.fromkeys((0.0, math.log(x.d))):
            for softer in stiffness:
                yield from (shape._replace(copies=copies, stiffness=softer) for shape in shapes)

    def climb(
        self, best: Recipe, names: Iterable[str], scales: Iterable[float], runs: int, share: float
    ) -> Recipe:
        """Move one choice at a time, for as long as that helps."""
        top, strides = self.score(best, runs, share), STRIDES | _VALLEY_STRIDES
        for scale in scales:
            for name in names:
                for stride in (scale * strides[name], -scale * strides[name]):
                    while True:
                        moved = best._replace(**{name: getattr(best, name) + stride})
                        if not (score := self.score(moved, runs, share)) > top * _WORTHWHILE:
                            break
                        best, top = moved, score
        return best

    def score(self, recipe: Recipe, runs: int, share: float) -> float:
        """A cautious estimate of the quantile. It is 0 once this ``share`` of the budget is spent."""
        if len(self.tried) >= _ALWAYS and self.spent + runs * self.run_cost >= share * self.budget:
            return 0.0
        self.spent += _OVERHEAD
        with np.errstate(all="ignore"):
            try:
                trap = self._build(recipe)
                if (trap, runs) not in self.tried:
                    self.tried[trap, runs] = self._estimate(trap, runs)
            except (ArithmeticError, ValueError):  # the recipe leaves the range of floats
                return 0.0
        if self.progress:
            self.progress(min(self.spent, int(self.budget)), int(self.budget))
        return self.tried[trap, runs]

    def _build(self, recipe: Recipe) -> Trap:
        return build(recipe, self.x, self.alpha_bar)

    def _estimate(self, trap: Trap, runs: int) -> float:
        given = trap, self.x, self.alpha_bar, runs, self.seed
        sample = forced_runs(*given, limit=self.limit, stratified=True)
        self.spent, self.run_cost = self.spent + sample.work, sample.work // runs
        tail = min(1.0, self.x.delta / event_probability(trap, int(self.x.T)))
        tail += 0.06 * math.sqrt(tail * (1 - tail)) + 2 / runs  # what the confidence limit will cost
        values = np.nan_to_num(getattr(sample, self.statistic), nan=0.0, posinf=0.0)
        return float(np.quantile(values, 1 - tail)) if tail < 1 else 0.0
