"""The noise of a model's minibatches at given points, coordinate by coordinate."""

import operator
from collections.abc import Callable
from dataclasses import replace
from fractions import Fraction
from math import perm
from typing import Any

import numpy as np

from adambounds.problems.backends import ARRAYS
from adambounds.problems.models.design import Rows, dense
from adambounds.problems.models.enclosure import ULP, UNDERFLOW, Enclosure, Floats
from adambounds.problems.models.loss import ENCLOSURES
from adambounds.problems.models.model import Model
from adambounds.problems.models.survey import length_bounds, predictions, survey

_BATCHES = 4


def noise_moments(model: Model, points: Floats) -> tuple[Floats, Floats]:
    """E xi² and E xi⁴ in each coordinate, at each row of ``points``, in floats."""
    (second, fourth), powers = np.empty((2, *points.shape)), _powers(model.X)
    slopes = model.loss.slope(ARRAYS, model.predictions(points, model.X), model.y)
    for own, slope in zip(model.coordinates, slopes, strict=True):
        second[:, own], fourth[:, own] = _batch_moments(model, slope, powers, operator.matmul)
    return second, fourth


def enclosed_noise_moments(model: Model, theta: Floats) -> tuple[Enclosure, Enclosure]:
    """As ``noise_moments``, at one point."""
    z = predictions(model.X, np.sqrt(length_bounds(model.X)), theta[model.coordinates])
    slopes = model.loss.slope(ENCLOSURES, z, Enclosure.of(model.y))
    second, fourth = (Enclosure(*np.empty((2, model.d))) for _ in range(2))
    powers = _powers(model.X)
    for own, slope in zip(model.coordinates, slopes, strict=True):
        parts = _batch_moments(model, slope, powers, _enclosed_product)
        for whole, part in zip((second, fourth), parts, strict=True):
            whole.middle[own], whole.radius[own] = part.middle, part.radius
    return second, fourth


def enclosed_objective(
    model: Model, theta: Floats, rows: np.ndarray | None = None
) -> tuple[Enclosure, Enclosure]:
    """f and its gradient, or those of a batch of ``rows``."""
    design, y = model.design, model.y
    if rows is not None:
        design, y = replace(design, values=design.values[rows]), y[rows]
    seen, ridge = survey(design, y, model.loss, theta), Enclosure.of(theta) * model.l2
    return seen.loss + ridge @ theta * 0.5, seen.gradient + ridge


def extreme_batches(model: Model) -> list[np.ndarray]:
    """The rows of a few batches, among which a large gradient is likely. One row stands for its repeats."""
    order = np.argsort(-dense(abs(model.X).max(axis=1)).ravel())
    size = 1 if model.replace else model.batch
    return [order[first : first + size] for first in range(min(_BATCHES, model.n - size + 1))]


def _enclosed_product(slope: Enclosure, X: Rows) -> Enclosure:
    """This allows for a few roundings in X too."""
    error = (X.shape[0] + 8) * ULP
    radius = (slope.radius + error * abs(slope.middle)) @ abs(X)
    return Enclosure(slope.middle @ X, radius * (1 + error) + UNDERFLOW * (1 + slope.magnitude.max()))


def _powers(x: Any) -> list[Any]:
    """The first four, entry by entry."""
    square = x * x
    return [x, square, square * x, square * square]


def _batch_moments(
    model: Model, slope: Any, X_powers: list[Rows], product: Callable[..., Any]
) -> tuple[Any, Any]:
    """From the means over rows of the first four powers of slope times feature, as floats or enclosures."""
    n, m = model.n, model.batch
    s1, s2, s3, s4 = (total / n for total in map(product, _powers(slope), X_powers))
    m2 = s2 - s1 * s1
    m4 = s4 - s1 * (s3 * 4 - s1 * (s2 * 6 - s1 * s1 * 3))
    if model.replace:
        return m2 / m, (m4 + m2 * m2 * (3 * (m - 1))) / m**3
    # Expand the fourth power of a sum of distinct rows. The chances that 1 to 4 given rows are all drawn:
    p1, p2, p3, p4 = (Fraction(perm(m, k), perm(n, k) or 1) for k in range(1, 5))
    of_m4, of_m2 = (p1 - 7 * p2 + 12 * p3 - 6 * p4) * n / m**4, 3 * (p2 - 2 * p3 + p4) * n * n / m**4
    return m2 * float((p1 - p2) * n / m**2), m4 * float(of_m4) + m2 * m2 * float(of_m2)
