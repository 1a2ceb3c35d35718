"""The features and the target in a CSV file."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from adambounds.errors import InputError
from adambounds.problems.data.table import Table

_USUAL_TARGETS = ("y", "target", "label", "class")


class Dataset(NamedTuple):
    X: np.ndarray
    y: np.ndarray
    features: tuple[str, ...]
    target: str


def read_dataset(table: Table, target: str | None, drop: Iterable[str], *, labels: bool) -> Dataset:
    """The target defaults to the one column that is called y, target, label or class."""
    names = [name for text in drop for name in ([text] if text in table.names else text.split(","))]
    dropped = {table.find(name, "drop") for name in names}
    kept = [j for j in range(len(table.names)) if j not in dropped]
    usual = [j for j in kept if table.names[j].casefold() in _USUAL_TARGETS]
    if target is None and len(usual) != 1:
        raise InputError(f"{table.path}: name the target's column, as in --target {table.names[-1]!r}")
    column = usual[0] if target is None else table.find(target, "target")
    features = [j for j in kept if j != column]
    if not features:
        raise InputError(f"{table.path}: needs a column of features as well as the target")
    if labels:
        X, y = table.numbers(features), np.array(table.text(column))
    else:
        both = table.numbers([*features, column])
        X, y = both[:, :-1], both[:, -1]
    return Dataset(X, y, tuple(table.names[j] for j in features), table.names[column])
