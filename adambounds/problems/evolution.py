"""A search in floats for the points of a problem at which a score is largest."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from adambounds.problems.models.enclosure import Floats
from adambounds.problems.probe import Probe, directions, norms

_POPULATION, _PARENTS = 192, 24


class Evolution(NamedTuple):
    view: Probe
    random: np.random.Generator
    rounds: int

    def scales(self, count: int, low: float, high: float) -> Floats:
        return 10 ** self.random.uniform(low, high, (count, 1))

    def vectors(self, count: int) -> Floats:
        """Random directions: a third dense, a third on an axis, and a third on the diagonal."""
        d = len(self.view.start)
        vectors = self.random.standard_normal((count, d))
        vectors[1::3] *= np.arange(d) == self.random.integers(d, size=(len(vectors[1::3]), 1))
        vectors[2::3] = vectors[2::3, :1]
        return directions(vectors)

    def points(self) -> Floats:
        """The start, the origin, and points at many distances from each."""
        points = self.vectors(_POPULATION) * self.scales(_POPULATION, -2, 2)
        points[::5] *= self.scales(len(points[::5]), -4, 4)
        points[:2] = 0
        points[::2] += self.view.start
        return points

    def climb(
        self, score: Callable[[Floats], Floats], members: Floats, vary: Callable[[Floats], Floats]
    ) -> tuple[float, Floats]:
        """An evolution strategy. Each parent keeps a line of its own, so that they do not share one hill."""
        scores = np.nan_to_num(score(members), nan=-1, posinf=np.inf)
        kept = np.argsort(-scores)[:_PARENTS]
        members, scores, each = members[kept], scores[kept], _POPULATION // _PARENTS
        for _ in range(self.rounds):
            children = vary(members.repeat(each, axis=0))
            tried = np.nan_to_num(score(children), nan=-1, posinf=np.inf)
            best = tried.reshape(_PARENTS, each).argmax(axis=1) + each * np.arange(_PARENTS)
            better = tried[best] > scores
            members[better], scores[better] = children[best[better]], tried[best[better]]
        return float(scores.max()), members[scores.argmax()]

    def shaken(self, points: Floats) -> Floats:
        size = norms(points)[:, None] + self.scales(len(points), -3, 0)
        return points + self.vectors(len(points)) * size * self.scales(len(points), -3, 0.3)
