"""A run's real parameters, in any library, held against the problem that the constants describe."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from adambounds.algorithms.base import Algorithm
from adambounds.optimisers.precision import FloatFormat, hyperparameter_objection, step_objection
from adambounds.problems.models.model import Model
from adambounds.setting import Setting
from adambounds.theorems.result import Result

Objections = dict[str, str]
"""For each hypothesis, why it fails. The text is empty if it holds."""


class Stored(NamedTuple):
    """One array of parameters: its float format, and its values in a flat float64 array."""

    info: FloatFormat
    values: NDArray[np.float64]


def start_objections(arrays: Sequence[Stored], setting: Setting) -> Objections:
    """Whether there are d parameters and, if the setting knows its start, whether they stand there."""
    count = sum(array.values.size for array in arrays)
    if count != setting.d:
        return {"dimension": f"there are {count} parameters, but there must be d = {setting.d}"}
    if not all(np.isfinite(array.values).all() for array in arrays):
        return {"dimension": "", "start": "a parameter is infinite or NaN"}
    if setting.start is None:
        return {"dimension": ""}
    start, offset = np.broadcast_to(setting.start, count), 0
    for info, values in arrays:
        wanted = start[offset : offset + values.size]
        rounding = (abs(wanted) + float(info.tiny)) * float(info.eps) / 2
        if (differs := abs(values - wanted) > rounding).any():
            i = int(differs.argmax())
            return {"dimension": "", "start": _another_start(offset + i, values[i], wanted[i], setting)}
        offset += values.size
    return {"dimension": "", "start": ""}


def _another_start(index: int, value: float, wanted: float, setting: Setting) -> str:
    return (
        f"parameter {index} is {value:.9g}, but the constants are {setting.source} for a start where it is "
        f"{wanted:.9g}. To get them for your start, give it to the model or Instance as start= (weights row "
        "by row, then intercepts, which must also be the order of the parameters), or call from_torch"
    )


def layout_objection(shapes: Sequence[tuple[int, ...]], model: Model) -> str:
    """Why arrays of these shapes, though they hold the start's numbers, would mean another point by them."""
    weights, sizes = (model.outputs, model.design.features), [math.prod(shape) for shape in shapes]
    is_transposed = min(weights) > 1 and any(len(shape) == 2 and shape != weights for shape in shapes)
    has_intercepts_first = model.design.intercept and sizes[0] == model.outputs != sizes[-1]
    if not (is_transposed or has_intercepts_first) or model.start.min() == model.start.max():
        return ""
    return (
        f"the parameters have the shapes {shapes}, but the model reads its start as weights of shape "
        f"{weights}, row by row, and then the intercepts"
    )


def dtype_objection(arrays: Sequence[Stored], algorithm: Algorithm, result: Result | None) -> str:
    """Why rounding would spoil the run; empty if it would not. Steps are judged only given a ``result``."""
    with np.errstate(over="ignore"):
        squares = [float(array.values @ array.values) for array in arrays]
    for info in {array.info.dtype: array.info for array in arrays}.values():
        objection = hyperparameter_objection(info, algorithm)
        if result and not objection:
            as_coarse = (
                s
                for s, array in zip(squares, arrays, strict=True)
                if float(array.info.eps) >= float(info.eps)
            )
            objection = step_objection(info, sum(as_coarse) ** 0.5, result)
        if objection:
            return f"{info.dtype} {objection}"
    return ""
