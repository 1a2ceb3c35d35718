"""Search for points at which supplied constants break Assumption 3.2 or 3.3.

A witness refutes the constants. Finding none proves nothing.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from fractions import Fraction
from types import SimpleNamespace
from typing import Any

import numpy as np
from flint import arb

from adambounds.arithmetic.balls import precision
from adambounds.arithmetic.exact import Exact, Numeral, integer, read_seed
from adambounds.errors import InputError, refuse
from adambounds.problems.backends import BALLS
from adambounds.problems.evolution import Evolution
from adambounds.problems.falsification import MARGIN, Falsification, Finding
from adambounds.problems.models.enclosure import Floats
from adambounds.problems.probe import Probe, directions, norms, probe
from adambounds.setting import PROBLEM, Setting, read_parameters, require
from adambounds.start import second_moment_limit

SMOOTHNESS, SECOND_MOMENT = "Assumption 3.2", "Assumption 3.3"

_NOISE = 1e-13  # the relative error that is allowed for in each float gradient


def falsify(
    problem: Any,
    setting: Setting | Mapping[str, Any] | None = None,
    *,
    seed: Numeral = 0,
    rounds: Numeral = 40,
    **constants: Numeral,
) -> Falsification:
    """Test a setting, or any of the groups (L0, Lp, p), (A, B, C, rho1, rho2), gap and grad_norm.

    ``problem`` is a formula, an ``Instance`` (which may hold callables) or a data model.

    >>> round(falsify("cosh(x)", L0=1, Lp=1, p=1).witness.ratio, 2)
    1.72
    """
    view, seed = probe(problem), read_seed(seed)
    stated = (setting.given() if isinstance(setting, Setting) else dict(setting or {})) | constants
    stated = {
        name: value for name, value in stated.items() if name not in ("source", "start") and value is not None
    }
    exact = {name: value for name, value in read_parameters(stated).items() if name in PROBLEM}
    if exact.get("d", len(view.start)) != len(view.start):
        raise refuse("d", exact["d"], f"must be {len(view.start)}, the dimension of the problem")
    x = SimpleNamespace(**{name: float(value) for name, value in exact.items()})
    search = Evolution(view, np.random.default_rng(seed), integer(rounds, "rounds", 1, 10_000))
    findings = []
    with np.errstate(all="ignore"):
        if stated.keys() & {"L0", "Lp", "p"}:
            require(("L0", "Lp", "p"), exact)
            findings.append(_confirmed(view, exact, _smoothness(search, x)))
        if stated.keys() & {"A", "B", "C", "rho1", "rho2"}:
            require(("C",), exact)
            findings.append(_second_moment(search, x))
        findings += _start(search, x)
    if not findings:
        raise InputError("no constants to test: give L0, Lp and p, or C, or gap")
    return Falsification(view.problem, exact, seed, tuple(findings))


def _smoothness(search: Evolution, x: Any) -> Finding:
    """A member is a point and a step from it, of shape (2, d)."""
    gradient, radius = search.view.gradient, (1 - 1e-9) / x.Lp if x.Lp else np.inf
    usual = float(norms(gradient(search.view.start[None]))[0])

    def score(pairs: Floats) -> Floats:
        u, v = pairs[:, 0], pairs.sum(axis=1)
        first, second, distance = gradient(u), gradient(v), norms(v - u)
        sizes = np.array([norms(first), norms(second)])
        limit = x.L0 + x.Lp * sizes.min(axis=0) ** x.p  # the smaller gradient decides, in either order
        change = norms(second - first) - _NOISE * (sizes.sum(axis=0) + usual + limit * norms(u))
        valid = (distance * x.Lp < 1) & (distance > 0) & np.isfinite(change)
        return np.where(valid, np.maximum(change, 0) / (limit * distance), -1)

    def steps(along: Floats, points: Floats) -> Floats:
        lengths = np.minimum(search.scales(len(along), -3, 2) * radius, radius)
        lengths[::4] = np.minimum(lengths[::4], 1e-3 * (1 + norms(points[::4])[:, None]))
        return directions(along) * lengths

    def vary(pairs: Floats) -> Floats:
        points, along = search.shaken(pairs[:, 0]), pairs[:, 1].copy()
        points[::3] = pairs[::3, 0]
        along[::3] = gradient(pairs[::3].sum(axis=1)) - gradient(pairs[::3, 0])  # a step of the power method
        along[1::3] = search.shaken(directions(along[1::3]))
        return np.stack([points, steps(along, points)], axis=1)

    points = search.points()
    first = np.stack([points, steps(search.vectors(len(points)), points)], axis=1)
    ratio, (point, step) = search.climb(score, first, vary)
    ends = np.array([point, point + step])
    return Finding(SMOOTHNESS, ratio, tuple(map(tuple, ends[np.argsort(norms(gradient(ends)))].tolist())))


def _confirmed(view: Probe, constants: Mapping[str, Exact], finding: Finding) -> Finding:
    """For a formula, a violation counts only if ball arithmetic agrees."""
    objective = getattr(view.problem, "objective", None)
    if not (finding.refutes and objective and objective.rigorous is BALLS):
        return finding

    def length(vector: Any) -> arb:
        return sum((entry * entry for entry in vector), arb(0)).nonnegative_part().sqrt()

    with precision(256):
        L0, Lp, p = (constants[name].ball() for name in ("L0", "Lp", "p"))
        u, v = (np.array([BALLS.number(Fraction(entry)) for entry in point]) for point in finding.points)
        first, second = (np.array(objective.gradient(list(point), BALLS)) for point in (u, v))
        ratio = length(second - first) / ((L0 + Lp * length(first).upper() ** p) * length(v - u))
        if ratio > MARGIN and length(v - u) * Lp <= 1:
            return finding._replace(ratio=float(ratio.lower()), rigorous=True)
        return finding._replace(ratio=float(ratio.mid()) if ratio <= MARGIN else -1)


def _second_moment(search: Evolution, x: Any) -> Finding:
    view = search.view
    try:
        view.variance(view.start[None])
    except InputError:  # the noise has no variance
        return Finding(SECOND_MOMENT, np.inf, (tuple(view.start.tolist()),))
    floor = view.floor() if x.A else 0.0
    # Where it can, |grad f|² leaves both sides: it would bring the ratio near 1 wherever it is large.
    cancels = x.rho2 == 2 and x.B >= 1 and (x.B == 1 or x.B > 1 + 1e-6)

    def score(points: Floats) -> Floats:
        g, value = norms(view.gradient(points)), view.value(points) if x.A else np.zeros(len(points))
        gap = np.maximum(value - floor, 0) + _NOISE * (abs(value) + abs(floor))
        moment = view.variance(points) + (not cancels) * g * g
        limit = second_moment_limit(SimpleNamespace(**vars(x) | {"gap": gap, "B": x.B - cancels}), g)
        return np.where(np.isfinite(moment), np.where(moment > 1e-250, moment / limit, 0), -1)

    ratio, point = search.climb(score, search.points(), search.shaken)
    return Finding(SECOND_MOMENT, ratio, (tuple(point.tolist()),))


def _start(search: Evolution, x: Any) -> Iterator[Finding]:
    view, start = search.view, search.view.start[None]
    if hasattr(x, "gap"):
        first = float(view.value(start)[0])

        def score(points: Floats) -> Floats:
            values = view.value(points)
            drop = first - values - 10 * _NOISE * (abs(first) + abs(values))
            return np.where(np.isfinite(values), np.where(drop > 0, drop / x.gap, 0), -1)

        def vary(points: Floats) -> Floats:
            return points - view.gradient(points) * search.scales(len(points), -5, 2)

        ratio, point = search.climb(score, search.points(), vary)
        yield Finding("gap", ratio, (tuple(point.tolist()),))
    if hasattr(x, "grad_norm"):
        here, nearby = view.gradient(start), view.gradient(start * (1 + _NOISE) + _NOISE)
        size, error = (np.hypot.reduce(abs(g[0])) for g in (here, nearby - here))  # squares may overflow
        ratio = (size - error) / x.grad_norm if size > error else 0.0 if np.isfinite(error) else -1.0
        yield Finding("grad_norm", float(ratio), (tuple(view.start.tolist()),))
