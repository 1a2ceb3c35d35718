"""A proved upper bound on the spectral norm of X, where XᵀX is too large to form."""

from itertools import combinations_with_replacement

import numpy as np

from adambounds.problems.models.design import Design, Rows, dense, squared_lengths
from adambounds.problems.models.enclosure import ULP, UNDERFLOW, Enclosure, enclose_gram, largest_eigenvalue

_SPARSE_GROUP_SIZE = 512
_MAX_SPARSE_GROUPS = 20  # the time grows as their square
_POWER_STEPS = 30
_CONVERGED = 1.02
_TIGHT_ENOUGH = 1.25
_LEAST_WEIGHT = 1e-100  # keeps the vector positive, and what underflow loses from a ratio below UNDERFLOW


def squared_norm(design: Design) -> float:
    X = design.matrix if design.width <= design.n else design.matrix.T  # the norm is that of the transpose
    if X.shape[1] <= design.gram_size or not design.is_sparse:
        return block_bound(X, design.gram_size)
    bound = absolute_bound(X)
    if X.shape[1] > _MAX_SPARSE_GROUPS * _SPARSE_GROUP_SIZE or bound <= _TIGHT_ENOUGH * _estimate(X):
        return bound
    return min(bound, block_bound(X, _SPARSE_GROUP_SIZE))


def block_bound(X: Rows, size: int) -> float:
    """Cut XᵀX into blocks of at most that ``size``. Its norm is at most that of the matrix of their norms."""
    groups = [X[:, first : first + size] for first in range(0, X.shape[1], size)]
    lengths = [np.sqrt(squared_lengths(group).sum() + UNDERFLOW) for group in groups]
    norms = np.empty((len(groups), len(groups)))
    for a, b in combinations_with_replacement(range(len(groups)), 2):
        block = dense(groups[a].T @ groups[b])
        if a == b:
            norms[a, a] = largest_eigenvalue(enclose_gram(block, X.shape[0]))
        else:
            computed = np.sqrt(largest_eigenvalue(enclose_gram(block.T @ block, size))) * (1 + 2 * ULP)
            norms[a, b] = norms[b, a] = computed + (X.shape[0] + 4) * ULP * lengths[a] * lengths[b]
    return largest_eigenvalue(Enclosure.of(norms))


def absolute_bound(X: Rows) -> float:
    """The bound of Collatz and Wielandt: with M = |X|ᵀ|X| and any v > 0, max (Mv)ᵢ / vᵢ is at least ‖X‖².

    Steps of the power method lower it. No term is negative, so its rounding error is a relative one.
    """
    absolute, v, least = abs(X), np.ones(X.shape[1]), np.inf
    for _ in range(_POWER_STEPS):
        image = absolute.T @ (absolute @ v)
        least = min(least, (image / v).max())
        if least <= _CONVERGED * (v @ image) / (v @ v):
            break
        v = np.maximum(image / image.max(), _LEAST_WEIGHT)
    return float(least * (1 + (sum(X.shape) + 4) * ULP) + UNDERFLOW)


def _estimate(X: Rows) -> float:
    """Of the squared norm, from below, by the power method. It only decides whether to try harder."""
    v = np.random.default_rng(0).random(X.shape[1])
    for _ in range(_POWER_STEPS):
        v = X.T @ (X @ (v / np.linalg.norm(v)))
    return float(np.linalg.norm(v))
