"""Bounds on each coordinate of the gradient and of its noise, for a loss whose slopes are bounded.

Whatever theta is, a row's term in a coordinate is its feature times a slope in a known interval. So the term
lies within a radius of a middle, and its distance from any point c is at most |middle - c| + radius.
"""

from collections.abc import Callable
from typing import Literal, NamedTuple

import numpy as np

from adambounds.problems.models.design import Design, Rows
from adambounds.problems.models.enclosure import ULP, UNDERFLOW, Floats

_BISECTIONS = 10
_CACHED_CELLS = 2**15


class SlopeRange(NamedTuple):
    """The slope in an output lies within ``radius`` of ``middle(y, output)``, and may be 0."""

    middle: Callable[[Floats, int], Floats]
    radius: float


class CoordinateBounds(NamedTuple):
    """Each is an upper bound for one row drawn uniformly, with an entry for each output and column."""

    variance: Floats
    fourth_moment: Floats  # about the mean
    mean: Floats  # of the absolute value of the mean
    largest: Floats  # of the absolute value; one number for all


class _Terms:
    """The cells of some rows. Of sparse rows, only the stored cells are held, in one flat array."""

    def __init__(self, rows: Rows, slope_radius: float) -> None:
        self.count, self.width = rows.shape
        if isinstance(rows, np.ndarray):
            self.cells, self.columns = rows, None
        else:
            self.cells, self.columns = rows.data, rows.indices.astype(np.intp, copy=False)
            self.in_each_row = np.diff(rows.indptr)
            self.absent = self.count - np.bincount(self.columns, minlength=self.width)
        self.radii = abs(self.cells) * slope_radius

    def middles(self, by_row: Floats) -> Floats:
        return self.cells * (by_row[:, None] if self.columns is None else by_row.repeat(self.in_each_row))

    def offsets(self, middles: Floats, centre: Floats) -> Floats:
        return middles - (centre if self.columns is None else centre[self.columns])

    def sums(self, cells: Floats, where_absent: Floats | float = 0.0) -> Floats:
        if self.columns is None:
            return np.ones(self.count) @ cells
        return np.bincount(self.columns, cells, self.width) + self.absent * where_absent

    def moment(self, middles: Floats, centre: Floats, power: Literal[2, 4]) -> Floats:
        """For each column, the sum of that power of the largest distances from ``centre``."""
        distances = self.offsets(middles, centre)
        np.abs(distances, out=distances)
        distances += self.radii
        distances *= distances
        if power == 4:
            distances *= distances
        return self.sums(distances, np.square(centre) ** (power // 2))

    def best_centre(self, middles: Floats, limit: Floats) -> Floats:
        """Bisect between 0 and ``limit``. The best centre is the mean of the ends farthest from it."""
        low, high, pull = np.minimum(limit, 0), np.maximum(limit, 0), self.sums(middles)
        for _ in range(_BISECTIONS):
            centre = (low + high) / 2
            far_ends = pull + self.sums(np.copysign(self.radii, self.offsets(middles, centre)))
            is_below = centre * self.count < far_ends
            low, high = np.where(is_below, centre, low), np.where(is_below, high, centre)
        return np.where(limit > 0, low, high)


def row_bounds(design: Design, y: Floats, outputs: int, slopes: SlopeRange) -> CoordinateBounds:
    n, error = design.n, (design.n + 16) * ULP
    middle, radius, largest = np.zeros((outputs, design.width)), np.zeros(design.width), 0.0
    for index, rows in design.blocks(_CACHED_CELLS):
        absolute = abs(rows)
        radius += np.ones(rows.shape[0]) @ absolute * slopes.radius
        middles = np.array([slopes.middle(y[index], output) for output in range(outputs)])
        middle += middles @ rows
        largest = max(largest, absolute.max() * (abs(middles).max() + slopes.radius))
    radius = radius * (1 + 4 * error) + UNDERFLOW  # this covers the error of the middle, which is no larger
    lowest, highest = (middle - radius) / n, (middle + radius) / n  # the mean lies between these

    centres = _centres(design, y, slopes, 2 * middle / n)
    second, fourth_low, fourth_high = np.zeros((3, *middle.shape))
    for index, rows in design.blocks(_CACHED_CELLS):
        terms = _Terms(rows, slopes.radius)
        for output in range(outputs):
            middles = terms.middles(slopes.middle(y[index], output))
            second[output] += terms.moment(middles, centres[output], 2)
            fourth_low[output] += terms.moment(middles, lowest[output], 4)
            fourth_high[output] += terms.moment(middles, highest[output], 4)
    fourth = np.maximum(fourth_low, fourth_high)
    found = second / n, fourth / n, np.maximum(-lowest, highest), np.array(largest)
    return CoordinateBounds(*(bound * (1 + error) + UNDERFLOW for bound in found))


def _centres(design: Design, y: Floats, slopes: SlopeRange, limits: Floats) -> Floats:
    """Points about which a sample's second moments are small. Any points would be valid."""
    rows, y = design.rows(design.sample()), y[design.sample()]
    used = slice(None) if isinstance(rows, np.ndarray) else np.unique(rows.indices)
    terms, centres = _Terms(rows[:, used], slopes.radius), np.zeros(limits.shape)
    for output, limit in enumerate(limits):
        centres[output, used] = terms.best_centre(terms.middles(slopes.middle(y, output)), limit[used])
    return centres
