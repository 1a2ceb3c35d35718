"""Ball arithmetic on numpy arrays, and proofs of matrix inequalities.

Arb is too slow for a million rows, so these balls are pairs of float64 arrays. The radii follow the
standard model of rounding: a sum of k products errs by at most k 2^-52 times the sum of their
absolute values, in any order and with or without fused multiply-add.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray

Floats = NDArray[np.float64]

ULP = 2.0**-52  # twice the unit roundoff; the spare factor pays for terms of second order
UNDERFLOW = 1e-150  # exceeds all that underflow can lose from data of size at most LARGEST
LARGEST = 1e30
_DIRECT_SIZE = 1000  # beyond it, one eigenvalue is found sooner by iteration
_LIBRARY_ERROR = 2.0**-44  # allows exp and log 256 ulp; numpy's are accurate to 4


@dataclass(frozen=True)
class Enclosure:
    """An array known to lie within `radius` of `middle`, entry by entry."""

    middle: Floats
    radius: Floats

    __array_ufunc__ = None  # numpy must not take an Enclosure for a scalar

    @staticmethod
    def of(value: Enclosure | ArrayLike) -> Enclosure:
        if isinstance(value, Enclosure):
            return value
        middle = np.asarray(value, dtype=np.float64)
        return Enclosure(middle, np.broadcast_to(0.0, middle.shape))

    @property
    def upper(self) -> Floats:
        return self.middle + _widened(self.middle, self.radius)

    @property
    def lower(self) -> Floats:
        return self.middle - _widened(self.middle, self.radius)

    @property
    def magnitude(self) -> Floats:
        """An upper bound on the absolute value."""
        return abs(self.middle) + _widened(self.middle, self.radius)

    def __getitem__(self, index: object) -> Enclosure:
        return Enclosure(self.middle[index], self.radius[index])  # type: ignore[call-overload]

    def __neg__(self) -> Enclosure:
        return Enclosure(-self.middle, self.radius)

    def __abs__(self) -> Enclosure:
        return Enclosure(abs(self.middle), self.radius)

    def maximum(self, other: Enclosure) -> Enclosure:
        return Enclosure(np.maximum(self.middle, other.middle), np.maximum(self.radius, other.radius))

    def __add__(self, other: Enclosure | ArrayLike) -> Enclosure:
        other = Enclosure.of(other)
        return _rounded(self.middle + other.middle, self.radius + other.radius)

    def __sub__(self, other: Enclosure | ArrayLike) -> Enclosure:
        return self + -Enclosure.of(other)

    def __mul__(self, other: Enclosure | ArrayLike) -> Enclosure:
        other = Enclosure.of(other)
        spread = abs(self.middle) * other.radius + self.radius * (abs(other.middle) + other.radius)
        return _rounded(self.middle * other.middle, spread)

    def __truediv__(self, count: int) -> Enclosure:
        return _rounded(self.middle / count, self.radius / count)

    def __rtruediv__(self, numerator: float) -> Enclosure:
        """NaN unless the enclosure is positive."""
        return self.through(lambda x: numerator / np.where(x > 0, x, np.nan))

    def __matmul__(self, other: Enclosure | ArrayLike) -> Enclosure:
        other = Enclosure.of(other)
        error = (len(other.middle) + 2) * ULP
        size = abs(other.middle) + other.radius
        spread = abs(self.middle) @ (other.radius + error * size) + self.radius @ size
        return _rounded(self.middle @ other.middle, spread * (1 + error))

    def mean(self) -> Enclosure:
        error = (self.middle.size + 2) * ULP
        spread = self.radius.mean() + error * abs(self.middle).mean()
        return _rounded(self.middle.mean(), spread * (1 + error))

    def through(self, monotone: Callable[[Floats], Floats]) -> Enclosure:
        """The image under a monotone function that the library computes to a few ulp."""
        first, last = monotone(self.lower), monotone(self.upper)
        spread = abs(last - first) / 2 + _LIBRARY_ERROR * (abs(first) + abs(last))
        return _rounded((first + last) / 2, spread)


def _widened(middle: Floats, radius: Floats) -> Floats:
    """A radius that absorbs a few roundings of its own and one of the middle."""
    return radius * (1 + 4 * ULP) + (ULP * abs(middle) + UNDERFLOW)


def _rounded(middle: ArrayLike, radius: ArrayLike) -> Enclosure:
    middle = np.asarray(middle)
    return Enclosure(middle, _widened(middle, np.asarray(radius)))


def enclose_gram(total: Floats, depth: int) -> Enclosure:
    """Enclose a computed BᵀB, none of whose terms passed through more than `depth` roundings.

    By Cauchy-Schwarz, the absolute values in entry (i, j) sum to at most √(diagonal i · j).
    """
    lengths = np.sqrt(total.diagonal() + UNDERFLOW)
    return _rounded(total, (depth + 2) * ULP * np.outer(lengths, lengths))


def _eigenvalue_bound(matrix: Enclosure, t: float) -> float:
    """A little above the guess t, and proved for every symmetric matrix A in the enclosure; or infinity.

    If tI - A = FFᵀ + R, then A ⪯ (t + |R|) I. Neither t nor the Cholesky factor F is trusted.
    """
    size, rest = len(matrix.middle), -matrix.middle
    rest.flat[:: size + 1] += t
    try:
        factor = np.linalg.cholesky(rest)
    except np.linalg.LinAlgError:
        return np.inf
    rounding = (size + 2) * ULP * (np.vdot(factor, factor) + abs(rest.diagonal()).max())
    rest -= factor @ factor.T
    # The largest row sum bounds the spectral norm of a symmetric matrix.
    remainder = (abs(rest).sum(axis=1) + matrix.radius.sum(axis=1)).max()
    return float(t + (remainder + rounding) * 1.01 + 2 * ULP * abs(t) + UNDERFLOW)


def is_semidefinite(matrix: Enclosure) -> bool:
    """True only if every symmetric matrix in the enclosure is. It is first scaled to a unit diagonal."""
    diagonal = matrix.middle.diagonal()
    if not (np.isfinite(matrix.magnitude).all() and (diagonal > 0).all()):
        return False
    scale = 1 / np.sqrt(diagonal)
    scaled = matrix * scale * scale[:, None]
    shift = 2 * scaled.radius.sum(axis=1).max() + 4 * (len(diagonal) + 2) ** 2 * ULP
    return _eigenvalue_bound(-scaled, -shift) <= 0


def least_multiple(matrix: Enclosure, metric: Enclosure) -> float:
    """A proved t, near the least, with `matrix` ⪯ t·`metric`, or infinity if none is found."""
    widened = matrix.middle + np.diag(matrix.radius.sum(axis=1))
    try:
        whiten = np.linalg.inv(np.linalg.cholesky(metric.middle))
        estimate = np.linalg.eigvalsh(whiten @ widened @ whiten.T)[-1]
    except np.linalg.LinAlgError:
        return np.inf
    return next((t for t in _raised(estimate) if is_semidefinite(metric * t - matrix)), np.inf)


def largest_eigenvalue(matrix: Enclosure) -> float:
    """A proved upper bound for every symmetric matrix in the enclosure, or infinity if none is found."""
    if not np.isfinite(matrix.radius.sum()):
        return np.inf
    bounds = (_eigenvalue_bound(matrix, t) for t in _raised(_estimated_eigenvalue(matrix.middle)))
    return next(filter(np.isfinite, bounds), np.inf)


def _estimated_eigenvalue(matrix: Floats) -> float:
    if len(matrix) <= _DIRECT_SIZE or not matrix.any():
        return float(np.linalg.eigvalsh(matrix[:_DIRECT_SIZE, :_DIRECT_SIZE])[-1])
    from scipy.sparse.linalg import eigsh

    first = np.random.default_rng(0).standard_normal(len(matrix))
    size = matrix.diagonal().max()  # the solver's tolerance is not a relative one for tiny matrices
    return float(eigsh(matrix / size, 1, which="LA", v0=first, tol=1e-6)[0][0] * size)


def _raised(estimate: float) -> list[float]:
    return [float(max(estimate, 1e-120) * (1 + margin)) for margin in (1e-7, 1e-4, 1e-2, 1, 1e2)]
