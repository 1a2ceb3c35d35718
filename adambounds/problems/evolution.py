"""An evolution strategy in floats, and its moves for the points of a problem."""

from collections.abc import Callable, Iterator
from itertools import islice
from typing import NamedTuple

import numpy as np

from adambounds.problems.models.enclosure import Floats
from adambounds.problems.probe import Probe, directions, norms

_POPULATION, _PARENTS = 192, 24


def evolve(
    score: Callable[[Floats], Floats], brood: Floats, breed: Callable[[Floats], Floats], survivors: int
) -> Iterator[tuple[Floats, Floats]]:
    """Maximise ``score``. After each generation, without end: each island's best member, and its score.

    Islands never mix, so that they do not all climb one hill. ``brood`` has the axes (island, member, ...).
    ``breed`` makes the next brood from each island's ``survivors``, best first. ``score`` takes a flat list.
    """
    islands = np.arange(len(brood))[:, None]
    elite, merits = brood[:, :0], np.empty((len(brood), 0))
    while True:
        scores = score(brood.reshape(-1, *brood.shape[2:])).reshape(len(brood), -1)
        pool, merits = np.concatenate([brood, elite], 1), np.concatenate([scores, merits], 1)
        best = np.argsort(-merits, 1, kind="stable")[:, :survivors]  # a child wins a tie, to cross plateaus
        elite, merits = pool[islands, best], merits[islands, best]
        yield elite[:, 0], merits[:, 0]
        brood = breed(elite)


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
        """The best score and member, with an island for each of the best of ``members``."""

        def merit(members: Floats) -> Floats:
            return np.nan_to_num(score(members), nan=-1, posinf=np.inf)

        def breed(elite: Floats) -> Floats:
            children = vary(elite[:, 0].repeat(_POPULATION // _PARENTS, axis=0))
            return children.reshape(_PARENTS, -1, *children.shape[1:])

        founders = members[np.argsort(-merit(members))[:_PARENTS], None]
        best, scores = next(islice(evolve(merit, founders, breed, 1), self.rounds, None))
        return float(scores.max()), best[scores.argmax()]

    def shaken(self, points: Floats) -> Floats:
        size = norms(points)[:, None] + self.scales(len(points), -3, 0)
        return points + self.vectors(len(points)) * size * self.scales(len(points), -3, 0.3)
