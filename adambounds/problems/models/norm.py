"""A proved upper bound on the largest eigenvalue of XᵀX / n, where XᵀX is too large to form."""

from __future__ import annotations

import numpy as np

from adambounds.problems.models.design import Design, Rows, dense
from adambounds.problems.models.enclosure import ULP, UNDERFLOW, enclose_gram, largest_eigenvalue

_MAX_SPARSE_GROUPS = 8  # with more, the sum over groups is slow and seldom the least bound
_POWER_STEPS = 30
_CLOSE_ENOUGH = 1.02
_LEAST_WEIGHT = 1e-100  # keeps the vector positive, and what underflow loses from a ratio below UNDERFLOW


def squared_norm(design: Design) -> float:
    """An upper bound on the squared spectral norm of X."""
    X = design.matrix if design.width <= design.n else design.matrix.T  # the norm is that of the transpose
    groups = -(-X.shape[1] // design.gram_size)
    if groups == 1 or not design.is_sparse:
        return _sum_over_groups(X, groups)
    absolute = _absolute_bound(X)
    if groups > _MAX_SPARSE_GROUPS or X.min() >= 0:
        return absolute
    return min(absolute, _sum_over_groups(X, groups))


def _sum_over_groups(X: Rows, groups: int) -> float:
    """XXᵀ is the sum of BBᵀ over groups B of columns, and each BBᵀ has the norm of the small BᵀB."""
    size, total = -(-X.shape[1] // groups), 0.0
    for first in range(0, X.shape[1], size):
        B = X[:, first : first + size]
        total += largest_eigenvalue(enclose_gram(dense(B.T @ B), X.shape[0]))
    return total * (1 + groups * ULP)


def _absolute_bound(X: Rows) -> float:
    """The bound of Collatz and Wielandt: with M = |X|ᵀ|X| and any v > 0, max (Mv)ᵢ / vᵢ is at least |X|².

    Steps of the power method lower it. No term is negative, so its rounding error is a relative one.
    """
    absolute, v, least = abs(X), np.ones(X.shape[1]), np.inf
    for _ in range(_POWER_STEPS):
        image = absolute.T @ (absolute @ v)
        least = min(least, (image / v).max())
        if least <= _CLOSE_ENOUGH * (v @ image) / (v @ v):
            break
        v = np.maximum(image / image.max(), _LEAST_WEIGHT)
    return float(least * (1 + (sum(X.shape) + 4) * ULP) + UNDERFLOW)
