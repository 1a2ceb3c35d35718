"""Features and targets, from arrays, lists or data frames, checked and never copied without need."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from adambounds.errors import InputError, refuse, shown
from adambounds.problems.data.numerals import MISSING, read_number
from adambounds.problems.models.enclosure import LARGEST, Floats

MAX_FEATURES = 5000
_BLOCK_ROWS = 4096
_NEGATIVE_WORDS = frozenset({"no", "n", "false", "f", "negative", "neg"})
_POSITIVE_WORDS = frozenset({"yes", "y", "true", "t", "positive", "pos"})


@dataclass(frozen=True, eq=False)
class Design:
    """The rows (values - centre) / spread as float64, each followed by a 1 if there is an intercept."""

    values: np.ndarray
    names: tuple[str, ...]
    intercept: bool = False
    centre: Floats | None = None
    spread: Floats | None = None

    @property
    def n(self) -> int:
        return len(self.values)

    @property
    def d(self) -> int:
        return self.values.shape[1] + self.intercept

    @property
    def depth(self) -> int:
        """At least the roundings that a term meets in a row's dot product, its block's sum and the total."""
        return self.d + min(self.n, _BLOCK_ROWS) + self.n // _BLOCK_ROWS + 8

    def rows(self, index: Any) -> Floats:
        rows = np.asarray(self.values[index], dtype=np.float64)
        if self.centre is not None and self.spread is not None:
            rows = rows - self.centre
            rows /= self.spread
        return np.column_stack([rows, np.ones(len(rows))]) if self.intercept else rows

    def blocks(self) -> Iterator[tuple[slice, Floats]]:
        """The rows in pieces that stay in the cache."""
        for first in range(0, self.n, _BLOCK_ROWS):
            index = slice(first, first + _BLOCK_ROWS)
            yield index, self.rows(index)

    def sample(self) -> slice:
        """A few thousand evenly spaced rows, for choices that need no proof."""
        return slice(None, None, -(-self.n // max(_BLOCK_ROWS, 20 * self.d)))

    @cached_property
    def matrix(self) -> Floats:
        """All the rows, read-only."""
        matrix = np.ascontiguousarray(self.rows(slice(None))).view()
        matrix.flags.writeable = False
        return matrix

    def check(self, index: slice) -> None:
        """Refuse the first of these cells that is missing, infinite or huge."""
        cells = np.asarray(self.values[index], dtype=np.float64)
        for row, column in np.argwhere(~(abs(cells) <= LARGEST))[:1]:
            raise _bad_value(f"X[{index.start + row}, {self.names[column]}]", cells[row, column])


def read_design(X: Any, *, intercept: bool = False, standardise: bool = False) -> Design:
    """``standardise`` gives each column mean 0 and variance 1, but leaves a constant column as it is."""
    if hasattr(X, "toarray"):
        raise InputError("X is sparse: pass X.toarray()")
    names = [repr(str(name)) for name in getattr(X, "columns", ())]
    values = _array(X, "X")
    values = values[:, None] if values.ndim == 1 else values
    if values.ndim != 2 or not len(values) or not 1 <= values.shape[1] <= MAX_FEATURES:
        raise refuse("X.shape", values.shape, f"must be at least 1 row by 1 to {MAX_FEATURES} columns")
    names = names or [str(j) for j in range(values.shape[1])]
    if values.dtype.kind not in "biuf":
        values = np.column_stack([_floats(c, f"X[{{}}, {n}]") for c, n in zip(values.T, names, strict=True)])
    design = Design(values, tuple(names))
    return replace(_standardised(design) if standardise else design, intercept=bool(intercept))


def _standardised(design: Design) -> Design:
    first = design.rows(slice(1))[0]  # measured from a row, a constant column has a variance of exactly 0
    mean, square = np.zeros((2, design.d))
    for index, rows in design.blocks():
        with np.errstate(all="ignore"):
            shifted = rows - first
            mean += shifted.sum(axis=0) / design.n
            square += np.einsum("ij,ij->j", shifted, shifted) / design.n
        if not np.isfinite(square).all():
            design.check(index)
    centre, spread = first + mean, np.sqrt(np.maximum(square - mean * mean, 0))
    return replace(design, centre=np.where(spread > 0, centre, 0), spread=np.where(spread > 0, spread, 1))


def read_targets(y: Any, n: int, *, nonnegative: bool = False) -> Floats:
    targets = _floats(_column(y, n), "y[{}]")
    for row in np.flatnonzero(~(abs(targets) <= LARGEST))[:1]:
        raise _bad_value(f"y[{row}]", targets[row])
    for row in np.flatnonzero(targets < 0)[: int(nonnegative)]:
        raise refuse(f"y[{row}]", targets[row], "must be at least 0 in this model")
    return targets


def read_labels(y: Any, n: int) -> tuple[Floats, str]:
    """Two classes as -1 and 1, and the name of the class that is 1: yes, true, or the later in order."""
    column = _column(y, n)
    if column.dtype.kind in "biuf":
        column = read_targets(column, n)
    else:
        spellings, index = np.unique(column.astype(str), return_inverse=True)
        words = [spelling.strip().casefold() for spelling in spellings]
        for k, word in enumerate(words):
            if word in MISSING:
                raise _bad_value(f"y[{np.argmax(index == k)}]", np.nan)
        numbers = [read_number(word, "," if "," in word else ".") for word in words]
        column = np.array(words if None in numbers else numbers)[index]
    is_first = column == column[0]
    classes = sorted({column[0].item(), column[np.argmin(is_first)].item()})
    if len(classes) < 2 or not (is_first | (column == column[np.argmin(is_first)])).all():
        found = [_label(label) for label in np.unique(column)]
        raise refuse(
            "y", f"[{', '.join(found[:5])}{', ...' * (len(found) > 5)}]", "must have exactly two classes"
        )
    swapped = classes[0] in _POSITIVE_WORDS or classes[1] in _NEGATIVE_WORDS
    positive = classes[0 if swapped else 1]
    return np.where(column == positive, 1.0, -1.0), _label(positive)


def _label(label: Any) -> str:
    return shown(label) if isinstance(label, str) else f"{label:g}"


def _array(data: Any, name: str) -> np.ndarray:
    if np.ma.is_masked(data):
        raise InputError(f"{name} has masked values: fill them in or drop their rows")
    data = data.detach().cpu() if hasattr(data, "detach") else data
    kinds = (
        {getattr(kind, "kind", "O") for kind in getattr(data, "dtypes", ())}
        if hasattr(data, "columns")
        else ()
    )
    try:  # a frame of mixed numeric columns would otherwise become an array of objects
        return np.asarray(data, dtype=float if len(kinds) > 1 and set(kinds) <= set("biuf") else None)
    except (ValueError, TypeError):
        if kinds:
            return np.asarray(data, dtype=object)
        raise InputError(f"{name} must be an array, with the same number of values in every row") from None


def _column(y: Any, n: int) -> np.ndarray:
    column = _array(y, "y")
    if column.shape not in ((n,), (n, 1)):
        raise refuse("y.shape", column.shape, f"must be ({n},), one value for each row of X")
    return column.reshape(n)


def _floats(column: np.ndarray, place: str) -> Floats:
    """``place`` names a cell, given its row."""
    if column.dtype.kind in "biuf":
        return np.array(column, dtype=np.float64)
    values = np.empty(len(column))
    for row, cell in enumerate(column):
        try:
            values[row] = float(cell if column.dtype.kind in "OUST" else "")
        except (TypeError, ValueError, OverflowError):
            name = place.replace("{}", str(row), 1)
            if str(cell).strip().casefold() in MISSING:
                raise _bad_value(name, np.nan) from None
            raise refuse(name, cell, "must be a real number; encode the column or leave it out") from None
    return values


def _bad_value(name: str, value: float) -> InputError:
    if np.isnan(value):
        return InputError(f"{name} is missing: fill it in or drop the row")
    return refuse(name, value, f"must be at most {LARGEST:g} in size")
