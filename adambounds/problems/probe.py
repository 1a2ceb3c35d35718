"""One view, in floats, of anything that can be searched or fitted: a formula, callables or a data model."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from adambounds.errors import refuse
from adambounds.problems.models.enclosure import Floats
from adambounds.problems.models.model import Model

MAX_DIMENSION = 10_000
_CELLS = 2**22  # predictions held at a time

AtPoints = Callable[[Floats], Floats]
"""A function of an array of points, one in each row."""


class Probe(NamedTuple):
    problem: Any
    start: Floats
    value: AtPoints
    gradient: AtPoints
    variance: AtPoints
    floor: Callable[[], float]  # a proved or given lower bound on f*; InputError if there is none


def probe(problem: Any) -> Probe:
    """``problem`` is a data model, an ``Instance``, or a formula for one."""
    if isinstance(problem, Model):
        return _probe_model(problem)
    from adambounds.problems.instance import Instance

    instance = Instance(problem) if isinstance(problem, str) else problem
    if not isinstance(instance, Instance):
        raise refuse(
            "problem", problem, "must be a formula, a data model or an Instance, which takes callables"
        )
    if instance.d > MAX_DIMENSION:
        raise refuse("d", instance.d, f"must be at most {MAX_DIMENSION} to be searched or fitted")
    objective = instance.objective

    def terms(points: Floats) -> Floats:
        """Of shape (coordinate of a term, term, point), so that all terms are evaluated at once."""
        return points.reshape(len(points), instance.terms, objective.width).T

    def value(points: Floats) -> Floats:
        return np.broadcast_to(objective.value(terms(points)), (instance.terms, len(points))).sum(axis=0)

    def gradient(points: Floats) -> Floats:
        return np.array(objective.gradient(terms(points))).T.reshape(points.shape)

    def variance(points: Floats) -> Floats:
        return instance.variance(gradient(points).T)

    return Probe(instance, instance.start_floats, value, gradient, variance, lambda: float(instance.f_star))


def _probe_model(model: Model) -> Probe:
    def in_pieces(function: AtPoints) -> AtPoints:
        size = max(1, _CELLS // model.design.n)
        return lambda points: np.concatenate(
            [function(points[i : i + size]) for i in range(0, len(points), size)]
        )

    def floor() -> float:
        return max(0.0, float(model.value(model.start)) - float(model.constants.start["gap"]))

    value, gradient, variance = map(in_pieces, (model.value, model.gradient, model.variance))
    return Probe(model, model.start, value, gradient, variance, floor)


def norms(vectors: Floats) -> Floats:
    return np.sqrt(np.vecdot(vectors, vectors))


def directions(vectors: Floats) -> Floats:
    """Unit vectors; the first axis stands in where there is no direction."""
    lengths = norms(vectors)[:, None]
    return np.where((lengths > 0) & (lengths < np.inf), vectors / lengths, np.eye(1, vectors.shape[1]))
