"""An evolution strategy that maximises a batched score over the unit cube.

Independent islands keep it from settling on the first hill. Extremal inputs are mostly corners,
constant sequences and single spikes, so the first sample and the moves both favour those.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence

import numpy as np

from adambounds.audit.numbers import Array

ISLANDS, BROOD, ELITE = 6, 32, 5


def evolve(
    score: Callable[[Array], Array], sizes: Sequence[int], rng: np.random.Generator
) -> Iterator[tuple[Array, Array, int]]:
    """After each generation, without end: each island's best genes and score, and the evaluations so far.

    ``sizes`` groups the genes by variable. ``score`` maps genes (n, candidates) to one number a candidate.
    """
    groups = np.repeat(np.arange(len(sizes)), sizes)
    islands = np.arange(ISLANDS)[:, None]
    brood = _first_sample(groups, 3 * BROOD, rng)
    elite, merits, evaluations = brood[:, :, :0], np.empty((ISLANDS, 0)), 0
    while True:
        scores = score(brood.reshape(len(groups), -1)).reshape(ISLANDS, -1)
        evaluations += scores.size
        pool, merits = np.concatenate([brood, elite], 2), np.concatenate([scores, merits], 1)
        best = np.argsort(-merits, 1, kind="stable")[:, :ELITE]  # a tie goes to the child, to cross plateaus
        elite, merits = pool[:, islands, best], merits[islands, best]
        yield elite[:, :, 0], merits[:, 0], evaluations
        brood = _children(elite, groups, rng)


def _landmarks(shape: tuple[int, ...], rng: np.random.Generator) -> Array:
    """Uniform genes, half of them moved to an end or the middle."""
    draw = rng.random(shape)
    return np.where(draw < 0.5, 2 * draw, np.floor(6 * draw - 3) / 2)


def _first_sample(groups: Array, count: int, rng: np.random.Generator) -> Array:
    shape = (len(groups), ISLANDS, count)
    shared = _landmarks((groups[-1] + 1, ISLANDS, count), rng)[groups]
    genes = np.where(rng.random(shape) < rng.random(shape[1:]) ** 3, _landmarks(shape, rng), shared)
    genes[:, 0, 0] = 0
    return genes


def _children(elite: Array, groups: Array, rng: np.random.Generator) -> Array:
    n, variables = len(groups), groups[-1] + 1
    shape, islands = (n, ISLANDS, BROOD), np.arange(ISLANDS)[:, None]
    rank, other, kind, breadth, scale = rng.random((5, ISLANDS, BROOD))
    parents = elite[:, islands, (ELITE * rank**2).astype(int)]
    mates = elite[:, islands, (ELITE * other).astype(int)]

    # A child changes a few single genes, or a few whole variables, and always at least one.
    by_knob = rng.random(shape[1:]) < 0.4
    draws = rng.random(shape)
    firsts = np.searchsorted(groups, np.arange(variables))
    draws = np.where(by_knob, draws[firsts][groups], draws)
    changed = draws <= np.maximum(draws.min(0), breadth**3)
    noise, landmarks = rng.standard_normal(shape), _landmarks(shape, rng)
    noise = np.where(by_knob, noise[firsts][groups], noise)
    landmarks = np.where(by_knob, landmarks[firsts][groups], landmarks)

    nudged = parents + noise * 0.4 * 0.01 ** (scale**1.5)
    children = np.where(changed, np.where(kind < 0.2, landmarks, nudged), parents)
    onward = elite[:, :, :1] + (elite[:, :, :1] - mates) * 4 * scale  # along the ridge being climbed
    return np.clip(np.where((kind > 0.85) & (other >= 1 / ELITE), onward, children), 0, 1)
