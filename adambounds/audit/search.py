"""How the evolution strategy moves in the unit cube.

Extremal inputs are mostly corners, constant sequences and single spikes, so the first sample and the
moves both favour those. Genes have the axes (gene, candidate), and ``sizes`` groups them by variable.
"""

from collections.abc import Callable, Iterator, Sequence
from itertools import islice

import numpy as np

from adambounds.audit.numbers import Array
from adambounds.problems.evolution import evolve

ISLANDS, BROOD, ELITE = 6, 32, 5


def sample(sizes: Sequence[int], count: int, rng: np.random.Generator) -> Array:
    groups = np.repeat(np.arange(len(sizes)), sizes)
    shape = (len(groups), count)
    shared = _landmarks((len(sizes), count), rng)[groups]
    genes = np.where(rng.random(shape) < rng.random(count) ** 3, _landmarks(shape, rng), shared)
    genes[:, 0] = 0
    return genes


def climb(
    score: Callable[[Array], Array],
    sizes: Sequence[int],
    first: Array,
    rng: np.random.Generator,
    generations: int,
    brood: int = BROOD,
) -> Iterator[tuple[Array, Array]]:
    """From the sample ``first``, after each generation: each island's best genes, and their scores.

    It ends early once no island has gained for a sixth of the generations.
    """
    groups = np.repeat(np.arange(len(sizes)), sizes)

    def breed(elite: Array) -> Array:
        return _children(elite.transpose(2, 0, 1), groups, brood, rng).transpose(1, 2, 0)

    members = first.T.reshape(ISLANDS, -1, len(groups))
    history = evolve(lambda flat: score(np.ascontiguousarray(flat.T)), members, breed, ELITE)
    marks, idle = np.full(ISLANDS, np.nan), 0
    for best, scores in islice(history, generations):
        yield best.T, scores
        is_level = np.isclose(scores, marks, rtol=1e-3, atol=0).all()
        marks, idle = (marks, idle + 1) if is_level else (scores, 0)
        if idle > 2 + generations // 6:
            return


def _landmarks(shape: tuple[int, ...], rng: np.random.Generator) -> Array:
    """Uniform genes, half of them moved to an end or the middle."""
    draw = rng.random(shape)
    return np.where(draw < 0.5, 2 * draw, np.floor(6 * draw - 3) / 2)


def _children(elite: Array, groups: Array, brood: int, rng: np.random.Generator) -> Array:
    shape, islands, survivors = (len(groups), ISLANDS, brood), np.arange(ISLANDS)[:, None], elite.shape[2]
    rank, other, kind, breadth, scale = rng.random((5, ISLANDS, brood))
    parents = elite[:, islands, (survivors * rank**2).astype(int)]
    mates = elite[:, islands, (survivors * other).astype(int)]

    # A child changes a few single genes, or a few whole variables, and always at least one.
    by_variable = rng.random(shape[1:]) < 0.4
    draws = rng.random(shape)
    firsts = np.searchsorted(groups, groups)
    draws = np.where(by_variable, draws[firsts], draws)
    changed = draws <= np.maximum(draws.min(0), breadth**3)
    noise, landmarks = rng.standard_normal(shape), _landmarks(shape, rng)
    noise = np.where(by_variable, noise[firsts], noise)
    landmarks = np.where(by_variable, landmarks[firsts], landmarks)

    nudged = parents + noise * 0.4 * 0.01 ** (scale**1.5)
    children = np.where(changed, np.where(kind < 0.2, landmarks, nudged), parents)
    onward = elite[:, :, :1] + (elite[:, :, :1] - mates) * 4 * scale  # along the ridge being climbed
    return np.clip(np.where((kind > 0.85) & (other >= 1 / survivors), onward, children), 0, 1)
