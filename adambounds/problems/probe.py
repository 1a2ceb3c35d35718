"""One view of anything that can be searched or fitted: a formula, callables or a data model.

Searches evaluate many points at once, in floats. A verdict rests on a ``Reading`` of one point, in balls.
"""

import operator
from collections.abc import Callable, Sequence
from dataclasses import replace
from fractions import Fraction
from functools import partial, reduce
from math import isfinite, perm
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from flint import arb

from adambounds.arithmetic.backends import BALLS, Value
from adambounds.caching import cached_property
from adambounds.errors import refuse
from adambounds.problems.backends import ARRAYS
from adambounds.problems.models.design import Rows, dense
from adambounds.problems.models.enclosure import ULP, UNDERFLOW, Enclosure, Floats
from adambounds.problems.models.loss import ENCLOSURES
from adambounds.problems.models.model import Model
from adambounds.problems.models.survey import length_bounds, predictions, survey

if TYPE_CHECKING:
    from adambounds.problems.instance import Instance

MAX_DIMENSION = 10_000
FLOAT_ERROR = 1e-13  # the least relative error that is allowed for in a float value or gradient
_CELLS = 2**22  # predictions held at a time
_BATCHES = 4  # among which a large sampled gradient is sought
_SPACINGS = np.geomspace(1e-12, 1e-3, 28)  # relative to a point, at which a callable's roughness is measured

Point = Sequence[Value]  # of balls, except that an instance's start is held in fractions


class Reading(NamedTuple):
    value: arb
    gradient: list[arb]


class InstanceProbe:
    """The float methods take an array of points, one in each row. The others use Arb's current precision.

    ``value`` is f less its additive constant. ``largest_sample`` is one that a batch can reach, up to sign.
    """

    def __init__(self, instance: "Instance") -> None:
        self.problem, self.start, self.exact_start = instance, instance.start_floats, instance.start_point
        self.value, self.gradient = instance.varying_part, instance.gradient
        self.largest_sample = instance.gradient
        self.is_rigorous = instance.objective.rigorous is not None  # or else a reading's radii are estimates

    def variance(self, points: Floats) -> Floats:
        return self.problem.variances(points).sum(axis=1)

    def noise_moments(self, points: Floats) -> Floats:
        """E xi² and a lower bound on E xi⁴, of shape (point, 2, coordinate)."""
        variances = self.problem.variances(points)
        return np.stack([variances, variances**2], axis=1)

    def floor(self) -> arb:
        """A proved or given lower bound on ``value``; InputError if there is none."""
        return BALLS.number(self.problem.f_star - self.problem.constant)

    def read(self, point: Point) -> Reading:
        objective, xp = self.problem.objective, self.problem.objective.rigorous
        if xp is None:
            return self._estimated_reading(floats(point))
        theta = list(map(xp.number, point))
        terms = [theta[i : i + objective.width] for i in range(0, len(theta), objective.width)]
        gradient = [BALLS.number(slope) for term in terms for slope in objective.gradient(term, xp)]
        return Reading(BALLS.number(sum(objective.value(term, xp) for term in terms)), gradient)

    def _estimated_reading(self, point: Floats) -> Reading:
        """Rounding makes a callable rough on both sides of a point. A kink lies on one side only."""
        along = np.random.default_rng(0).uniform(0.5, 1, len(point)) * (abs(point) + 1)
        offsets = np.multiply.outer(np.outer([-1, 1], _SPACINGS), np.arange(4))  # side, spacing, step
        nearby = (point + np.multiply.outer(offsets, along)).reshape(-1, len(point))
        seen = np.column_stack([self.value(nearby), self.gradient(nearby)]).reshape(*offsets.shape, -1)
        roughness = abs(np.diff(seen, 3, axis=2)).max(axis=(1, 2)).min(axis=0)
        middle = seen[0, 0, 0]
        value, *gradient = balls(Enclosure(middle, 4 * roughness + FLOAT_ERROR * abs(middle)))
        return Reading(value, gradient)

    def read_noise_moments(self, point: Point) -> list[list[arb]]:
        variances = [self.problem.moments.variance(BALLS, h) for h in self.read(point).gradient]
        return [variances, [variance * variance for variance in variances]]

    def read_largest_sample(self, point: Point) -> list[arb]:
        return self.read(point).gradient


class ModelProbe:
    """As ``InstanceProbe``."""

    is_rigorous = True

    def __init__(self, model: Model) -> None:
        model.design.require_unchanged()  # or the old gap would meet new data
        self.problem, self.start, self.exact_start = model, model.start, exact_point(model.start)
        self.value = partial(self._in_pieces, model.value)
        self.gradient = partial(self._in_pieces, model.gradient)
        self.variance = partial(self._in_pieces, model.variance)
        self.noise_moments = partial(self._in_pieces, self._noise_moments)

    def _in_pieces(self, function: Callable[[Floats], Floats], points: Floats) -> Floats:
        size = max(1, _CELLS // (self.problem.n * self.problem.outputs))
        return np.concatenate([function(points[i : i + size]) for i in range(0, len(points), size)])

    def _noise_moments(self, points: Floats) -> Floats:
        model = self.problem
        slopes = model.loss.slope(ARRAYS, model.predictions(points, model.X), model.y)
        moments, powers = np.empty((len(points), 2, model.d)), _powers(model.X)
        for own, slope in zip(model.coordinates, slopes, strict=True):
            moments[..., own] = np.stack(_batch_moments(model, slope, powers, operator.matmul), axis=1)
        return moments

    @cached_property
    def _batches(self) -> list[np.ndarray]:
        """The rows of a few, among which a large gradient is likely. One row stands for its repeats."""
        model = self.problem
        order = np.argsort(-dense(abs(model.X).max(axis=1)).ravel())
        size = 1 if model.replace else model.batch
        return [order[first : first + size] for first in range(min(_BATCHES, model.n - size + 1))]

    def largest_sample(self, points: Floats) -> Floats:
        return np.max([abs(self.problem.gradient(points, rows)) for rows in self._batches], axis=0)

    def floor(self) -> arb:
        return (self.read(self.exact_start).value - self.problem.constants.start["gap"].ball()).max(arb(0))

    def _enclosed(self, point: Point, rows: np.ndarray | None = None) -> tuple[Enclosure, Enclosure]:
        """f and its gradient, or those of a batch of ``rows``."""
        model, theta, design, y = self.problem, floats(point), self.problem.design, self.problem.y
        if rows is not None:
            design, y = replace(design, values=design.values[rows]), y[rows]
        seen, ridge = survey(design, y, model.loss, theta), Enclosure.of(theta) * model.l2
        return seen.loss + ridge @ theta * 0.5, seen.gradient + ridge

    def read(self, point: Point) -> Reading:
        value, gradient = self._enclosed(point)
        return Reading(balls(value)[0], balls(gradient))

    def read_noise_moments(self, point: Point) -> list[list[arb]]:
        model = self.problem
        z = predictions(model.X, np.sqrt(length_bounds(model.X)), floats(point)[model.coordinates])
        slopes = model.loss.slope(ENCLOSURES, z, Enclosure.of(model.y))
        moments, powers = np.empty((2, model.d), object), _powers(model.X)
        for own, slope in zip(model.coordinates, slopes, strict=True):
            moments[:, own] = list(map(balls, _batch_moments(model, slope, powers, _enclosed_product)))
        return moments.tolist()

    def read_largest_sample(self, point: Point) -> list[arb]:
        sizes = (abs(self._enclosed(point, rows)[1]) for rows in self._batches)
        return balls(reduce(Enclosure.maximum, sizes))


def _enclosed_product(slope: Enclosure, X: Rows) -> Enclosure:
    """This allows for a few roundings in X too."""
    error = (X.shape[0] + 8) * ULP
    radius = (slope.radius + error * abs(slope.middle)) @ abs(X)
    return Enclosure(slope.middle @ X, radius * (1 + error) + UNDERFLOW * (1 + slope.magnitude.max()))


def _powers(x: Value) -> list[Value]:
    """The first four, entry by entry."""
    square = x * x
    return [x, square, square * x, square * square]


def _batch_moments(
    model: Model, slope: Value, X_powers: list[Rows], product: Callable[..., Value]
) -> tuple[Value, Value]:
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


Probe = InstanceProbe | ModelProbe


def probe(problem: object) -> Probe:
    """``problem`` is a data model, an ``Instance``, or a formula for one."""
    if not isinstance(problem, Model):
        from adambounds.problems.instance import Instance  # it needs sympy, which a model does not

        problem = Instance(problem) if isinstance(problem, str) else problem
        if not isinstance(problem, Instance):
            condition = "must be a formula, a data model or an Instance, which takes callables"
            raise refuse("problem", problem, condition)
    if problem.d > MAX_DIMENSION:
        raise refuse("d", problem.d, f"must be at most {MAX_DIMENSION} to be searched or fitted")
    return ModelProbe(problem) if isinstance(problem, Model) else InstanceProbe(problem)


def exact_point(point: Floats) -> Point:
    return [arb(x) for x in point.tolist()]


def floats(point: Point) -> Floats:
    return np.array([float(x) for x in point])


def balls(enclosure: Enclosure) -> list[arb]:
    pairs = zip(enclosure.middle.ravel().tolist(), enclosure.radius.ravel().tolist(), strict=True)
    return [arb(middle, radius) if isfinite(middle + radius) else arb("nan") for middle, radius in pairs]


def norms(vectors: Floats) -> Floats:
    return np.sqrt(np.vecdot(vectors, vectors))


def directions(vectors: Floats) -> Floats:
    """Unit vectors; the first axis stands in where there is no direction."""
    lengths = norms(vectors)[:, None]
    return np.where((lengths > 0) & (lengths < np.inf), vectors / lengths, np.eye(1, vectors.shape[1]))
