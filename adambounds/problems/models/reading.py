"""Features, targets and starting points, from arrays, lists, data frames, tensors or sparse matrices."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from adambounds.arithmetic.exact import Numeral, exact
from adambounds.errors import InputError, refuse, shown
from adambounds.problems.data.numerals import MISSING, MISSING_LABEL, read_number
from adambounds.problems.models.enclosure import LARGEST, Floats

if TYPE_CHECKING:
    from scipy.sparse import csr_array

MAX_CLASSES = 1000
_REAL = "biuf"  # numpy's kinds of real number
_NEGATIVE_WORDS = frozenset({"no", "n", "false", "f", "negative", "neg"})
_POSITIVE_WORDS = frozenset({"yes", "y", "true", "t", "positive", "pos"})


class Targets(NamedTuple):
    values: Floats  # one for each row
    coding: str = ""  # how labels became numbers, in words
    outputs: int = 1  # predictions for each row


def read_features(X: Any) -> tuple[np.ndarray | csr_array, tuple[str, ...]]:
    """A matrix of real numbers, and the names of its columns if it has any."""
    if hasattr(X, "tocsr") or "sparse" in str(getattr(X, "layout", "")):
        return _sparse(X), ()
    names = tuple(repr(str(name)) for name in getattr(X, "columns", ()))
    values = _array(X, "X")
    if values.ndim not in (1, 2):
        raise refuse("X.shape", values.shape, "must be rows by columns")
    if values.ndim == 1:
        values = values[:, None]
    if values.size and values.dtype.kind not in _REAL:
        places = (f"X[{{}}, {name}]" for name in names or range(values.shape[1]))
        values = np.column_stack(list(map(_floats, values.T, places)))
    return values, names


def _sparse(X: Any) -> csr_array:
    """In float64, with each cell stored once."""
    from scipy.sparse import csr_array

    if len(X.shape) != 2:
        raise refuse("X.shape", tuple(X.shape), "must be rows by columns")
    if hasattr(X, "detach"):
        cells = X.detach().to_sparse_coo().coalesce()
        X = csr_array((_array(cells.values(), "X"), _array(cells.indices(), "X")), shape=tuple(X.shape))
    if X.dtype.kind not in _REAL:
        raise refuse("X.dtype", X.dtype, "must be a type of real number")
    matrix = csr_array(X)
    if not matrix.has_canonical_format:
        matrix = matrix.copy()
        matrix.sum_duplicates()
    matrix = matrix.astype(np.float64, copy=False)
    if X.dtype.kind != "f" and matrix.nnz < X.nnz:  # X.toarray() adds in X's own type, but X @ v in floats
        cells = X.tocoo()
        if (csr_array((cells.data.astype(np.float64), (cells.row, cells.col)), shape=X.shape) != matrix).nnz:
            raise InputError(f"X has duplicate entries whose sum {X.dtype} cannot hold: store each cell once")
    return matrix


def read_reals(y: object, n: int, *, nonnegative: bool = False) -> Targets:
    values = _floats(_column(y, n), "y[{}]")
    if not (is_moderate := abs(values) <= LARGEST).all():
        raise bad_value(f"y[{is_moderate.argmin()}]", values[is_moderate.argmin()])
    if nonnegative and (is_negative := values < 0).any():
        row = is_negative.argmax()
        raise refuse(f"y[{row}]", values[row], "must be at least 0 in this model")
    return Targets(values)


def read_signs(y: object, n: int) -> Targets:
    """Two classes as -1 and 1. The class that is 1 is yes, true, or the later in order."""
    classes, index = _classes(y, n)
    if len(classes) != 2:
        hint = "; softmax regression takes more" if len(classes) > 2 else ""
        raise refuse("y", f"[{_listed(classes, 5)}]", f"must have exactly two classes{hint}")
    positive = 0 if classes[0] in _POSITIVE_WORDS or classes[1] in _NEGATIVE_WORDS else 1
    return Targets(np.where(index == positive, 1.0, -1.0), f"the class {_listed([classes[positive]])} as 1")


def read_classes(y: object, n: int, count: int | None) -> Targets:
    """Classes as 0, 1, ... in their order. With a ``count``, the labels are those numbers already."""
    if count is not None:
        values = read_reals(y, n).values
        if not (is_class := np.isin(values, np.arange(count))).all():
            row = is_class.argmin()
            raise refuse(f"y[{row}]", values[row], f"must be a whole number below classes = {count}")
        return Targets(values, f"the classes 0 to {count - 1}", count)
    classes, index = _classes(y, n, are_many=True)
    if not 2 <= len(classes) <= MAX_CLASSES:
        raise refuse("y", f"[{_listed(classes, 5)}]", f"must have from 2 to {MAX_CLASSES} classes")
    if any(isinstance(label, float) and not label.is_integer() for label in classes):
        raise refuse("y", f"[{_listed(classes, 5)}]", "must be classes: words or whole numbers")
    return Targets(index.astype(np.float64), f"the classes {_listed(classes)}", len(classes))


def _classes(y: object, n: int, *, are_many: bool = False) -> tuple[list[str | float], np.ndarray]:
    """The labels in order, and each row's place among them. Letter case and spaces do not count."""
    column = _column(y, n)
    if column.dtype.kind in _REAL:
        read_reals(column, n)
    else:
        if column.dtype.kind == "O":
            column = np.where([label is None for label in column], "", column)
        spellings, index = np.unique(column.astype(str), return_inverse=True)
        words = [spelling.strip().casefold() for spelling in spellings]
        if (is_missing := np.isin(words, list(MISSING_LABEL))).any():
            raise bad_value(f"y[{is_missing[index].argmax()}]", np.nan)
        numbers = [read_number(word, "," if "," in word else ".") for word in words]
        if None in numbers and are_many:  # a and A may then well be two classes
            _refuse_two_cases(spellings)
        column = np.array(words if None in numbers else numbers)[index]
    classes = np.unique(column)
    return classes.tolist(), np.searchsorted(classes, column)


def _refuse_two_cases(spellings: np.ndarray) -> None:
    first: dict[str, str] = {}
    for label in map(str.strip, spellings):
        if (other := first.setdefault(label.casefold(), label)) != label:
            cure = "spell them alike, or number the classes"
            raise refuse("y", f"[{other}, {label}, ...]", f"these may be one class or two; {cure}")


def _listed(labels: list[str | float], most: int = MAX_CLASSES) -> str:
    texts = [
        shown(label) if isinstance(label, str) else f"{label + 0}".removesuffix(".0")
        for label in labels[:most]
    ]
    return ", ".join([*texts, "..."] if len(labels) > most else texts)


def read_start(start: object, d: int) -> Floats:
    try:
        given = _array(start, "start")
        if given.dtype.kind not in "iufOU":
            raise TypeError
        point = np.broadcast_to(given.astype(np.float64).reshape(-1), d).copy()
    except (TypeError, ValueError, OverflowError):
        raise refuse("start", start, f"must be one number or d = {d} of them") from None
    if not (abs(point) <= LARGEST).all():
        raise refuse("start", start, f"must be finite and at most {LARGEST:g} in size")
    return point


def read_flag(value: object, name: str) -> bool:
    if not isinstance(value, int | np.bool_):
        raise refuse(name, value, "must be True or False")
    return bool(value)


def read_moderate(value: Numeral, name: str, *, or_zero: bool = False) -> float:
    number = exact(value, name)
    if not (1 / LARGEST <= number <= LARGEST or (or_zero and not number)):
        raise refuse(name, value, f"must be {'0, or ' if or_zero else ''}from {1 / LARGEST:g} to {LARGEST:g}")
    return float(number)


def _array(data: Any, name: str) -> np.ndarray:
    if np.ma.is_masked(data):
        raise InputError(f"{name} has masked values: fill them in or drop their rows")
    if hasattr(data, "detach"):  # a tensor; numpy lacks torch's short floats, which float32 holds exactly
        if getattr(data, "is_meta", False):
            raise InputError(f"{name} is a tensor on the meta device, which holds no values")
        data = data.detach().cpu()
        data = data.float() if data.is_floating_point() and data.element_size() < 4 else data
    is_frame = hasattr(data, "columns")
    kinds = {getattr(kind, "kind", "O") for kind in getattr(data, "dtypes", ())} if is_frame else set()
    try:  # a frame of mixed numeric columns would otherwise become an array of objects
        array = np.asarray(data, dtype=float if len(kinds) > 1 and kinds <= set(_REAL) else None)
    except (ValueError, TypeError, RuntimeError):
        if kinds:
            return np.asarray(data, dtype=object)
        raise InputError(f"{name} must be an array, with the same number of values in every row") from None
    is_short_float = array.dtype.kind == "V" and np.can_cast(array.dtype, np.float32)  # as JAX's bfloat16
    return array.astype(np.float32) if is_short_float else array


def _column(y: object, n: int) -> np.ndarray:
    column = _array(y, "y")
    if column.shape not in ((n,), (n, 1)):
        raise refuse("y.shape", column.shape, f"must be ({n},), one value for each row of X")
    return column.reshape(n)


def _floats(column: np.ndarray, place: str) -> Floats:
    """``place`` names a cell, given its row."""
    if column.dtype.kind in _REAL:
        return np.array(column, dtype=np.float64)
    values = np.empty(len(column))
    for row, cell in enumerate(column):
        try:
            values[row] = float(cell if column.dtype.kind in "OUST" else "")
        except (TypeError, ValueError, OverflowError):
            name = place.replace("{}", str(row), 1)
            if str(cell).strip().casefold() in MISSING:
                raise bad_value(name, np.nan) from None
            raise refuse(name, cell, "must be a real number; encode the column or leave it out") from None
    return values


def bad_value(name: str, value: float) -> InputError:
    if np.isnan(value):
        return InputError(f"{name} is missing: fill it in or drop the row")
    return refuse(name, value, f"must be at most {LARGEST:g} in size")
