"""What floats can resolve: choosing the arithmetic for a run, and measuring its rounding error."""

import math
from collections.abc import Callable
from dataclasses import replace
from fractions import Fraction
from typing import NamedTuple

import numpy as np
from flint import arb

from adambounds.arithmetic.backends import BALLS
from adambounds.arithmetic.balls import precision
from adambounds.arithmetic.exact import Numeral
from adambounds.arithmetic.reading import integer
from adambounds.errors import refuse
from adambounds.problems.formulas.objectives import Callables
from adambounds.problems.instance import Instance
from adambounds.problems.models.model import Model
from adambounds.simulation.plan import TINY, Plan, Problem
from adambounds.simulation.workers import Job, Outcome, turns

_ULP = 2.0**-52
_SUMS = 1e-11  # the error allowed for sums of values and for f*, as a share of their size
_SAFETY = 8  # the compiled functions are good to a few ulps, and a path is only sampled
_TIMES, _TERMS = 64, 8  # of a path, at which the error is measured


def with_arithmetic(plan: Plan, bits: Numeral | None) -> Plan:
    """The plan in plain floats if they will do; else carried; else centred on the start; else in mpmath."""
    problem = plan.problem
    if plan.needs_carrying():
        plan = replace(plan, is_carried=True)
    if isinstance(problem, Model) or isinstance(problem.objective, Callables):
        if bits is not None:
            raise refuse("bits", bits, "is only for an objective given by a formula or by knots")
        return plan
    if bits is not None:
        if plan.alpha_bar < "1e-1000":
            raise refuse("bits", bits, "is only for alpha_bar of at least 1e-1000")
        return replace(plan, bits=integer(bits, "bits", 53, 10_000))
    unit = float(plan.alpha_bar)  # under 1e-170, the square of any change in the gradient is 0 in a float
    if not (plan.is_carried and unit > 1e-170 and _is_blurred(problem, problem.start_floats[None])):
        return plan
    centred, step = problem.centred(), float(plan.algorithm.lr)
    if centred and not _is_blurred(centred, np.full((2, problem.d), [[-step], [step]])):
        plan = replace(plan, problem=centred, is_carried=False)
        return replace(plan, is_carried=plan.needs_carrying())
    if unit < 1e-12 * np.abs(problem.start_floats).max():
        return replace(plan, bits=128 + math.ceil(math.log2(plan.T / unit)))
    return plan


def _is_blurred(instance: Instance, points: np.ndarray) -> bool:
    """Whether rounding near these points changes the gradient by more than a tiny share of it."""
    with np.errstate(all="ignore"):
        error = max(_nudged(instance, points, 2e-15).gradient, _enclosed(instance, points).gradient)
        return error > TINY * np.linalg.norm(instance.gradient(points), axis=1).max()


class Errors(NamedTuple):
    """By how much f and the norm of its gradient may be off. NaN if that cannot be told."""

    value: float
    gradient: float


def errors_of_run(plan: Plan, run: int) -> Errors:
    """Repeat one run, and measure the largest errors along its path."""
    spaced = np.geomspace(1, plan.T, _TIMES // 2), np.linspace(1, plan.T, _TIMES // 2)
    job = Job(range(run, run + 1), 1, np.unique(np.round(spaced).astype(np.int64)))
    *_, job = turns(plan, [job], workers=1)
    problem, points = plan.problem, plan.theta(np.concatenate(job.path))
    with np.errstate(all="ignore"):
        size = np.abs(problem.varying_part(points)).max()
        if problem.knows_f_star:
            size += abs(float(problem.f_star - problem.constant))
        if isinstance(problem, Model):
            size += abs(problem.offset)
        errors = np.array([_SUMS * size, 0.0])
        if not plan.bits:  # each step may round the iterate, unless it is carried
            errors += _SAFETY * np.array(_nudged(problem, points, _ULP * (1 if plan.is_carried else plan.T)))
        if isinstance(problem, Instance):
            errors += _SAFETY * np.array(_enclosed(problem, points, plan.bits or 53))
    return Errors(*map(float, errors))


def amplified_error(plan: Plan, run: int, measured: Callable[[Outcome], np.ndarray]) -> float:
    """What unstable steps can make of rounding: the spread of a run's statistic as lr moves by a few ulps."""
    ulps, found = Fraction(8 * math.isqrt(plan.T), 2 ** ((plan.bits or 53) - 1)), []
    for k in range(-2, 3):
        *_, job = turns(replace(plan, nudge=k * ulps), [Job(range(run, run + 1), 0, np.empty(0))], workers=1)
        assert job.outcome
        found.append(measured(job.outcome))
    return _SAFETY * float(np.ptp(found))


def _nudged(problem: Problem, points: np.ndarray, share: float) -> Errors:
    """The effect of moving each coordinate by a share of itself: all the same way, and by turns."""
    by_turns = (-1.0) ** np.arange(problem.d)
    here = problem.varying_part(points), problem.gradient(points)
    changes = []
    for signs in (1, -1, by_turns):
        moved = points * (1 + share * signs)
        gradient = np.linalg.norm(problem.gradient(moved) - here[1], axis=1)
        changes.append([np.abs(problem.varying_part(moved) - here[0]), gradient])
    return Errors(*np.max(changes, axis=(0, 2)))


def _enclosed(instance: Instance, points: np.ndarray, bits: int = 53) -> Errors:
    """Cancellation inside a formula, as the radius of its value in ball arithmetic of the same precision."""
    objective, radii = instance.objective, [[0.0, 0.0]]
    if objective.rigorous is BALLS:
        terms = points.reshape(len(points), instance.terms, -1)[:, :: -(-instance.terms // _TERMS)]
        with precision(bits):
            for term in np.unique(terms.reshape(-1, objective.width), axis=0):
                point = [arb(float(x)) for x in term]
                balls = objective.value(point, BALLS), *objective.gradient(point, BALLS)
                value, *slopes = (float(arb(ball).rad()) for ball in balls)
                radii.append([value, math.hypot(*slopes)])
    return Errors(*np.max(radii, axis=0) * [instance.terms, math.sqrt(instance.terms)])
