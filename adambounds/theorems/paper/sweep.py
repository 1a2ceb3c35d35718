"""Theorem B.1 on a grid. Arrays of balls broadcast, so what a row or a column shares is computed once."""

from collections.abc import Iterable
from contextlib import suppress
from functools import reduce
from itertools import groupby, product
from types import SimpleNamespace
from typing import Any

import numpy as np
from flint import arb

from adambounds.arithmetic.balls import bits_for, precision, rising_precisions
from adambounds.arithmetic.exact import Exact
from adambounds.arithmetic.program import Program
from adambounds.arithmetic.rigorous import ON_BALLS
from adambounds.errors import InputError
from adambounds.parameters import CURVATURE, PARAMETERS, proved_grad_norm
from adambounds.setting import Setting
from adambounds.start import GUESSES
from adambounds.theorems.paper.evaluation import STEPSIZE, program_for
from adambounds.theorems.request import Request
from adambounds.theorems.theorem import Points
from adambounds.theorems.values import SWEPT


def _by_shape(operation: np.ufunc, operands: Iterable[Any]) -> Any:
    """A sum or product, with operands of one shape gathered first, so that few steps span the grid."""
    groups = groupby(sorted(operands, key=np.shape), key=np.shape)
    return reduce(operation, [reduce(operation, group) for _, group in groups])


_ON_GRIDS = SimpleNamespace(
    **{name: np.frompyfunc(getattr(ON_BALLS, name), 1, 1) for name in ("sqrt", "log")},
    **{name: np.frompyfunc(getattr(ON_BALLS, name), 2, 1) for name in ("pow", "maximum", "minimum")},
    number=ON_BALLS.number,
    add=lambda *terms: _by_shape(np.add, terms),
    mul=lambda *factors: _by_shape(np.multiply, factors),
)
_balls = np.frompyfunc(lambda value: arb.nan() if value is None else value.ball(), 1, 1)
_accuracy = np.frompyfunc(arb.rel_accuracy_bits, 1, 1)


def sweep(setting: Setting, request: Request, rows: Points, columns: Points) -> np.ndarray:
    """By row, name in ``SWEPT`` and column, the balls; or Nones, unless all margins are positive."""
    program, cells = program_for(setting, request), np.full((len(rows), len(SWEPT), len(columns)), None)
    margins = {"start_margin": setting.grad_norm_given, STEPSIZE: request.numbers}
    outputs = ("prefactor", "alpha", "bound_by_T", "U_delta", *filter(margins.get, margins))
    fixed = setting.parameters | request.numbers
    for down, across in product(_by_branch(program, rows), _by_branch(program, columns)):
        inputs: dict[str, Any] = fixed | {x: np.array([[rows[i][x]] for i in down]) for x in rows[0]}
        inputs |= {x: np.array([[columns[j][x] for j in across]]) for x in columns[0]}
        if not setting.grad_norm_given:
            inputs["grad_norm"] = np.frompyfunc(_grad_norm, 4, 1)(*[inputs[x] for x in CURVATURE])
        branch = program.branch({**fixed, **rows[down[0]], **columns[across[0]]})
        with precision(rising_precisions(request.digits + 5)[0]):
            balls = {name: _balls(values) for name, values in inputs.items()}
            alpha_bar, alpha, bound, height, *needs = program.function(outputs, branch, _ON_GRIDS)(balls)
        is_narrow = _accuracy(bound) >= bits_for(request.digits)
        is_sound = reduce(np.logical_and, [x > 0 for x in (alpha, *needs)], is_narrow)
        places = np.ix_(down, across)
        for k, values in enumerate((alpha_bar, alpha, bound, height, balls["grad_norm"])):
            cells[:, k][places] = np.where(is_sound, values, np.array(None))
    return cells


def _grad_norm(*curvature: Exact) -> Exact | None:
    with suppress(InputError):
        return proved_grad_norm(dict(zip(CURVATURE, curvature, strict=True)), GUESSES)
    return None


def _by_branch(program: Program, points: Points) -> list[list[int]]:
    """The places of the points that are in range, grouped by the branch that they take."""
    groups: dict[tuple[int, ...], list[int]] = {}
    for place, point in enumerate(points):
        if all(PARAMETERS[x].holds(value) if x in PARAMETERS else value > 0 for x, value in point.items()):
            signs = tuple(point[x].compare(limit) for x, limit in program.thresholds if x in point)
            groups.setdefault(signs, []).append(place)
    return list(groups.values())
