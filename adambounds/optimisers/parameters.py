"""A run's real parameters, in any library, held against the start that the constants describe."""

import math
from collections.abc import Sequence
from itertools import accumulate

import numpy as np

from adambounds.optimisers.precision import Stored
from adambounds.problems.models.model import Model
from adambounds.setting import Setting

Objections = dict[str, str]
"""For each hypothesis, why it fails. The text is empty if it holds."""


class Doubt(str):
    """An objection that leaves its hypothesis undecided."""


def start_objections(arrays: Sequence[Stored], setting: Setting) -> Objections:
    """Whether there are d parameters and, if the setting knows its start, whether they stand there."""
    *offsets, count = accumulate((array.values.size for array in arrays), initial=0)
    if count != setting.d:
        return {"dimension": f"there are {count} parameters, but there must be d = {setting.d}"}
    if not all(np.isfinite(array.values).all() for array in arrays):
        return {"dimension": "", "start": "a parameter is infinite or NaN"}
    if setting.start is None:
        return {"dimension": ""}
    starts = np.split(np.broadcast_to(setting.start, count), offsets[1:])
    for (info, values), start, offset in zip(arrays, starts, offsets, strict=True):
        rounding = (abs(start) + float(info.tiny)) * float(info.eps) / 2
        if (differs := abs(values - start) > rounding).any():
            i = int(differs.argmax())
            why = (
                f"parameter {offset + i} is {values[i]:.9g}, but the constants are {setting.source} for a "
                f"start where it is {start[i]:.9g}. To get them for your start, give it to the model or "
                "Instance as start= (weights row by row, then intercepts, which must also be the order of "
                "the parameters), or call from_torch"
            )
            return {"dimension": "", "start": why}
    return {"dimension": "", "start": ""}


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
