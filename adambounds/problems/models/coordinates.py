"""Bounds on each coordinate of the gradient and of its noise, for a loss whose slopes are bounded.

Whatever theta is, a row's term in a coordinate is its feature times a slope in a known interval. So the term
lies within ``radius`` of ``middle``, and its distance from any point c is at most |middle - c| + radius.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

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
    """The intervals of some rows' terms in one output. Of sparse rows, only the stored cells are held."""

    def __init__(self, rows: Rows, middles: Floats, radius: float) -> None:
        self.count, self.width = rows.shape
        if isinstance(rows, np.ndarray):
            self.columns, self.middle, self.radius = None, rows * middles[:, None], abs(rows)
        else:
            self.columns = rows.indices.astype(np.intp, copy=False)
            self.middle, self.radius = rows.data * middles.repeat(np.diff(rows.indptr)), abs(rows.data)
            self.absent = self.count - np.bincount(self.columns, minlength=self.width)
        self.radius *= radius

    def at_cells(self, by_column: Floats) -> Floats:
        return by_column if self.columns is None else by_column[self.columns]

    def sums(self, cells: Floats, where_absent: Floats | float = 0.0) -> Floats:
        if self.columns is None:
            return np.ones(self.count) @ cells
        return np.bincount(self.columns, cells, self.width) + self.absent * where_absent

    def moment(self, centre: Floats, squarings: int) -> Floats:
        """The sum of the largest distances from ``centre``, squared once or twice."""
        distances = self.middle - self.at_cells(centre)
        np.abs(distances, out=distances)
        distances += self.radius
        for _ in range(squarings):
            np.square(distances, out=distances)
        return self.sums(distances, np.square(centre) ** squarings)

    def best_centre(self, limit: Floats) -> Floats:
        """Near the point between 0 and ``limit`` about which the second moment, which is convex, is least."""
        low, high = np.minimum(limit, 0), np.maximum(limit, 0)
        pull = self.sums(self.middle)
        for _ in range(_BISECTIONS):
            centre = (low + high) / 2
            far_ends = pull + self.sums(np.copysign(self.radius, self.middle - self.at_cells(centre)))
            is_below = centre * self.count < far_ends
            low, high = np.where(is_below, centre, low), np.where(is_below, high, centre)
        return np.where(limit > 0, low, high)


def row_bounds(design: Design, y: Floats, outputs: int, slopes: SlopeRange) -> CoordinateBounds:
    n, error = design.n, (design.n + 16) * ULP
    shape = (outputs, design.width)
    middle, radius, largest = np.zeros(shape), np.zeros(design.width), 0.0
    for index, rows in design.blocks(_CACHED_CELLS):
        absolute = abs(rows)
        size = absolute.max()
        radius += np.ones(rows.shape[0]) @ absolute * slopes.radius
        for output in range(outputs):
            middles = slopes.middle(y[index], output)
            middle[output] += middles @ rows
            largest = max(largest, size * (abs(middles).max() + slopes.radius))
    radius = radius * (1 + 4 * error) + UNDERFLOW  # this covers the error of the middle, which is no larger
    lowest, highest = (middle - radius) / n, (middle + radius) / n

    sample = design.sample()
    sampled, centres = design.rows(sample), np.zeros(shape)
    used = np.unique(sampled.indices) if design.is_sparse else slice(None)
    for output in range(outputs):
        terms = _Terms(sampled[:, used], slopes.middle(y[sample], output), slopes.radius)
        centres[output, used] = terms.best_centre(2 * middle[output, used] / n)

    second, fourth_low, fourth_high = np.zeros((3, *shape))
    for index, rows in design.blocks(_CACHED_CELLS):
        for output in range(outputs):
            terms = _Terms(rows, slopes.middle(y[index], output), slopes.radius)
            second[output] += terms.moment(centres[output], 1)
            fourth_low[output] += terms.moment(lowest[output], 2)
            fourth_high[output] += terms.moment(highest[output], 2)
    fourth = np.maximum(fourth_low, fourth_high)
    found = second / n, fourth / n, np.maximum(-lowest, highest), np.array(largest)
    return CoordinateBounds(*(bound * (1 + error) + UNDERFLOW for bound in found))
