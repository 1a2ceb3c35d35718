"""The rows of features, dense or sparse, never copied without need."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, TypeAlias

import numpy as np

from adambounds.caching import cached_property
from adambounds.errors import InputError, refuse
from adambounds.problems.models.enclosure import LARGEST, Floats
from adambounds.problems.models.reading import bad_value, read_features

if TYPE_CHECKING:
    from scipy.sparse import csr_array

Rows: TypeAlias = "Floats | csr_array"

MAX_GRAM_SIZE = 5000
_SMALL_GRAM_SIZE = 512  # cheap enough to form, however little data there is
_BLOCK_ROWS = 4096
_BLOCK_CELLS = 2**22
_BITS = np.dtype(np.uint64).newbyteorder()  # with the sign in the top bit, two changes of sign would cancel


@dataclass(frozen=True, eq=False)
class Design:
    """The rows (values - centre) / spread as float64, each followed by a 1 if there is an intercept."""

    values: np.ndarray | csr_array
    names: tuple[str, ...] = ()
    intercept: bool = False
    centre: Floats | None = None
    spread: Floats | None = None
    as_read: bytes = b""  # the fingerprint of the values, which are the user's own

    @property
    def n(self) -> int:
        return int(self.values.shape[0])

    @property
    def features(self) -> int:
        return int(self.values.shape[1])

    @property
    def width(self) -> int:
        return self.features + self.intercept

    @property
    def is_sparse(self) -> bool:
        return not isinstance(self.values, np.ndarray)

    @property
    def gram_size(self) -> int:
        """The side of the largest square matrix that takes no more room than the data."""
        stored = self.values.size // 4 if self.is_sparse else self.n * self.width
        return min(max(int(stored**0.5), _SMALL_GRAM_SIZE), MAX_GRAM_SIZE)

    @property
    def is_narrow(self) -> bool:
        """Whether XᵀX may be formed."""
        return self.width <= self.gram_size

    @property
    def block_rows(self) -> int:
        """Dense blocks stay in the cache. Each sparse block costs a pass over all columns, so is large."""
        if self.is_sparse:
            return max(_BLOCK_ROWS, 16 * self.width * self.n // max(self.values.size, self.n))
        return max(1, min(_BLOCK_ROWS, _BLOCK_CELLS // self.width))

    @property
    def depth(self) -> int:
        """At least the roundings that a term meets in a row's dot product, its block's sum and the total."""
        return self.width + min(self.n, self.block_rows) + self.n // self.block_rows + 16

    def rows(self, index: slice | np.ndarray) -> Rows:
        if self.is_sparse:
            return self.matrix[index]
        rows = np.asarray(self.values[index], dtype=np.float64)
        if self.centre is not None and self.spread is not None:
            rows = rows - self.centre
            rows /= self.spread
        return np.column_stack([rows, np.ones(len(rows))]) if self.intercept else rows

    def blocks(self, cells: int = _BLOCK_CELLS) -> Iterator[tuple[slice, Rows]]:
        """The rows in pieces, of at most that many ``cells`` if they are dense."""
        size = self.block_rows if self.is_sparse else max(1, min(self.block_rows, cells // self.width))
        for first in range(0, self.n, size):
            index = slice(first, first + size)
            yield index, self.matrix if self.is_sparse and size >= self.n else self.rows(index)

    def sample(self, count: int = 0) -> slice:
        """Evenly spaced rows, at most a few thousand or ``count``, for choices that need no proof."""
        return slice(None, None, -(-self.n // max(_BLOCK_ROWS, count)))

    def fingerprint(self) -> bytes:
        """Each column's bits, summed under random odd weights modulo 2^64: twice as quick as a checksum.

        Integer sums are exact, so neither the layout in memory nor the size of other cells matters.
        """
        weights = np.random.default_rng(0).integers(2**64, size=self.n, dtype=np.uint64) | 1
        if not isinstance(X := self.values, np.ndarray):
            bits = type(X)((X.data.view(_BITS).astype(np.uint64), X.indices, X.indptr), shape=X.shape)
            return (weights @ bits).tobytes()
        sums = np.zeros(self.features, np.uint64)
        for index, rows in Design(X).blocks():
            sums += np.einsum("i,ij", weights[index], rows.view(_BITS))
        return sums.tobytes()

    def require_unchanged(self) -> None:
        if self.fingerprint() != self.as_read:
            raise InputError("X has been changed in place; build the model again")

    @cached_property
    def matrix(self) -> Rows:
        """All the rows; read-only if they are dense."""
        if self.is_sparse:
            from scipy.sparse import csr_array, hstack

            ones = csr_array(np.ones((self.n, 1)))
            return hstack([self.values, ones], format="csr") if self.intercept else self.values
        matrix = np.ascontiguousarray(self.rows(slice(None))).view()
        matrix.flags.writeable = False
        return matrix

    def coordinates(self, outputs: int) -> np.ndarray:
        """Where each output's weight for each column lies in theta: weights row by row, then intercepts."""
        weights = np.arange(outputs * self.features).reshape(outputs, self.features)
        return np.column_stack([weights, weights.size + np.arange(outputs)]) if self.intercept else weights

    def check(self, index: slice) -> None:
        """Refuse the first of these cells that is missing, infinite or huge."""
        cells = self.values[index].astype(np.float64)
        rows, columns = ((cells != cells) + (abs(cells) > LARGEST)).nonzero()
        if len(rows):
            name = self.names[columns[0]] if self.names else columns[0]
            raise bad_value(f"X[{index.start + rows[0]}, {name}]", cells[rows[0], columns[0]])


def dense(rows: Rows) -> Floats:
    return rows if isinstance(rows, np.ndarray) else rows.toarray()


def squared_lengths(rows: Rows) -> Floats:
    return np.vecdot(rows, rows) if isinstance(rows, np.ndarray) else rows.power(2) @ np.ones(rows.shape[1])


def read_design(X: object, *, intercept: bool = False, standardise: bool = False) -> Design:
    values, names = read_features(X)
    if 0 in values.shape:
        raise refuse("X.shape", values.shape, "must be at least 1 row by 1 column")
    design = Design(values, names)
    if standardise and design.is_sparse:
        raise InputError(
            "standardise = True: centring the columns would make a sparse X dense. Leave it out, and scale "
            "the columns without centring them, as scikit-learn's MaxAbsScaler does"
        )
    if standardise:
        design = _standardised(design, intercept)
    with np.errstate(all="ignore"):  # the survey names a bad cell
        return replace(design, intercept=intercept, as_read=design.fingerprint())


def _standardised(design: Design, intercept: bool) -> Design:
    """Constant columns become 0. Without an ``intercept``, the first nonzero one becomes 1 and is one."""
    first = design.rows(slice(1))[0]  # measured from a row, a constant column has a variance of exactly 0
    mean, square = np.zeros((2, design.width))
    for index, rows in design.blocks():
        if not abs(rows).max() <= LARGEST:
            design.check(index)
        shifted = rows - first
        mean += shifted.sum(axis=0) / design.n
        square += np.einsum("ij,ij->j", shifted, shifted) / design.n
    centre, spread = first + mean, np.sqrt(np.maximum(square - mean * mean, 0))
    constant = np.flatnonzero((spread == 0) & (abs(centre) > 1 / LARGEST))
    if len(constant) and not intercept:
        centre[constant[0]], spread[constant[0]] = 0, centre[constant[0]]
    return replace(design, centre=centre, spread=np.where(spread != 0, spread, 1))
