"""One step of one term of an instance, in any backend: ``move``, then ``observe``."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from fractions import Fraction
from typing import NamedTuple

from adambounds.problems.backends import Backend, Value
from adambounds.problems.instance import Instance
from adambounds.problems.noise import Query
from adambounds.theory.algorithm import auxiliary, update

Point = Sequence[Value]
"""A value for each of the term's coordinates."""


class Numbers(NamedTuple):
    """Everything that may change without a new kernel."""

    alpha: Value
    beta1: Value
    weight: Value
    eps: Value
    unit: Value
    objective: Sequence[Value]
    laws: Sequence[Sequence[Value]]

    @classmethod
    def of(cls, instance: Instance, adam: Sequence[Value], convert: Callable[[Fraction], Value]) -> Numbers:
        """``adam`` holds the first five fields; ``convert`` is called on the other numbers, in order."""
        objective = [convert(number) for number in instance.objective.numbers]
        return cls._make([*adam, objective, [[convert(n) for n in law.numbers] for law in instance.noise]])


class State(NamedTuple):
    position: Point
    m: Point
    v: Point
    memory: Sequence[Point]  # of each law


def move(
    xp: Backend,
    instance: Instance,
    numbers: Numbers,
    state: State,
    gradient: Point,
    t: Value,
    variates: Sequence[Point],
) -> tuple[State, Point]:
    """Query the oracle, with a variate for each law, and update. Returns the next state and the next z."""
    memory, updated = [list(row) for row in state.memory], []
    for i, slope in enumerate(gradient):
        g = slope
        for k, law in enumerate(instance.noise):
            noise, memory[k][i] = law.noise(
                xp, numbers.laws[k], variates[k][i], Query(slope, t, memory[k][i])
            )
            g = g + noise
        position, m, v, lam = update(state.position[i], state.m[i], state.v[i], g, *numbers[:4], xp.sqrt)
        updated.append((position, m, v, auxiliary(position, lam * m, numbers.beta1)))
    position, m, v, z = zip(*updated, strict=True)
    return State(position, m, v, memory), z


def observe(
    xp: Backend, instance: Instance, numbers: Numbers, position: Point, z: Point, origin: Point | None
) -> tuple[Point, Value]:
    """The gradient at theta and the value at z. ``origin`` is that of a carried frame."""
    if origin is not None:
        position, z = (
            [o + numbers.unit * x for o, x in zip(origin, point, strict=True)] for point in (position, z)
        )
    objective = instance.objective
    return objective.slopes(xp, numbers.objective, position), objective.term(xp, numbers.objective, z)


def squared_norm(point: Point) -> Value:
    return sum((x * x for x in point[1:]), point[0] * point[0])
