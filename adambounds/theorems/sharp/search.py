"""The search along one route, in logarithms. It only proposes: ``certify`` sends its drafts to the checker.

Conditions 3 to 5 hold with equality at a good certificate, so three numbers are solved for and only the
rest are searched over. With a free stepsize, G_z is searched over and alpha_bar solved for. That way
round, every trial has a solution, and the search never meets the edge of the feasible region.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from adambounds.theorems.search import OUTSIDE
from adambounds.theorems.sharp.model import Model
from adambounds.theorems.sharp.numerics import Root, Triple, descend, solve

_SOLVED, _CONVERGED = 2e-5, 1e-4  # the residual left in a trial, and the least gain worth a sweep
_MAX_ODDS = 9.0  # the logarithm of delta1 / (delta - delta1); beyond it, rounding delta1 would matter
_ROUGH, _MAX_PASSES = 0.3, 60  # the accuracy of a starting point, and the effort spent on it
_MARGIN = 1e-6  # by which a finished draft meets each condition


class Draft(NamedTuple):
    """The logarithms of alpha_bar, G_z, Q and S, and of delta1 / (delta - delta1), eta and eta_prime."""

    a: float
    g: float
    q: float
    s: float
    odds: float
    eta: float
    eta_prime: float


class Stepsize(NamedTuple):
    """The logarithms of the two prefactors that one certificate must cover."""

    low: float
    high: float


class _Trials:
    """An objective for ``descend``: solves for the rest of a draft, from the best draft so far."""

    def __init__(
        self,
        attempt: Callable[[Sequence[float], Root], tuple[Draft, Root] | None],
        root: Root,
        score: Callable[[Draft], float] = lambda draft: draft.s,
    ) -> None:
        self._attempt, self._root, self._score = attempt, root, score
        self.best: Draft | None = None
        self.value = math.inf

    def __call__(self, x: Sequence[float]) -> float:
        try:
            found = self._attempt(x, self._root) if x[-3] <= _MAX_ODDS else None
        except OUTSIDE:
            found = None
        if found is None:
            return math.inf
        if (value := self._score(found[0])) < self.value:
            (self.best, self._root), self.value = found, value
        return value

    def run(self, x: list[float], step: float, **limits: float) -> Draft | None:
        if self(x) < math.inf:
            descend(self, x, self.value, step=step, tolerance=_CONVERGED, **limits)
        return self.best


def log_delta1(model: Model, odds: float) -> float:
    return model.logs["delta"] + odds - math.log1p(math.exp(odds))


def _rise(model: Model, lift: float) -> float:
    """log G_z above its floor: any real ``lift`` lands below the ceiling."""
    free = max(lift, 0) + math.log1p(math.exp(-abs(lift)))
    return 1 / (1 / free + 1 / (model.ceiling - model.floor))


def _first_shares(model: Model) -> tuple[float, float, float]:
    room = math.log(-math.expm1(model.floor - model.ceiling))
    return 1.0, room - (4 if model.route == "joint" else 2), room - (2.5 if model.setting.beta1 else 8)


def _first_energies(model: Model, a: float, g: float) -> tuple[float, float]:
    """Rough logarithms of Q and S, by plain passes through conditions 4 and 5."""
    q = s = 2 * g - model.logs["T"]
    for _ in range(_MAX_PASSES):
        _, _, Q, S, _ = model.needs(a, g, q, s)
        change, q, s = abs(model.log(Q) - q) + abs(model.log(S) - s), model.log(Q), model.log(S)
        if change < _ROUGH:
            break
    return q, s


def _from_above(model: Model, g: float) -> Iterator[Triple]:
    """Ever better logarithms of alpha_bar, Q and S. As Q and S rise, alpha_bar falls to its solution."""
    logs = model.logs
    a = min(model.log(model.gap) - g, -logs["Lp"] if model.setting.p else math.inf) - logs["d"] / 2
    q = s = 2 * g - logs["T"] - 20
    accuracy, damping, excess = _ROUGH, 1.0, 0.0
    for count in range(1, 4 * _MAX_PASSES + 1):
        cost, U, Q, S, reach = model.needs(a, g, q, s)
        before, excess = excess, model.log(cost / (U - model.gap)) / 2  # as if cost grew as alpha_bar squared
        excess = max(excess, model.log(reach)) if model.setting.p else excess
        damping = damping / 2 if before * excess < 0 else min(1.5 * damping, 1)
        a, change = a - damping * excess, abs(model.log(Q) - q) + abs(model.log(S) - s)
        if abs(excess) < _ROUGH:
            q, s = model.log(Q), model.log(S)
        if change + abs(excess) < accuracy or count % _MAX_PASSES == 0:
            yield a, q, s
            accuracy /= 3


def free(model: Model, near: Draft | None = None, *, largest: bool = False, **limits: float) -> Draft | None:
    """The draft with the least S or, if ``largest``, the largest stepsize. ``limits`` are ``descend``'s."""
    log, needs, gap, local = model.log, model.needs, model.gap, bool(model.setting.p)

    def attempt(x: Sequence[float], start: Root) -> tuple[Draft, Root] | None:
        g = model.floor + _rise(model, x[0])

        def residual(point: Triple) -> Triple:
            a, q, s = point
            cost, U, Q, S, reach = needs(a, g, q, s)
            budget = log(cost / (U - gap))
            return max(budget, log(reach)) if local else budget, log(Q) - q, log(S) - s

        model.share((log_delta1(model, x[1]), x[2], x[3]))
        if (root := solve(residual, start, _SOLVED)) is None:
            return None
        a, q, s = root.point
        return Draft(a, g, q, s, *x[1:]), root

    def run(x: list[float], point: Triple, step: float) -> Draft | None:
        return _Trials(attempt, Root(point), lambda draft: -draft.a if largest else draft.s).run(
            x, step, **limits
        )

    if near and model.floor < near.g < model.ceiling:
        free_rise = 1 / (1 / (near.g - model.floor) - 1 / (model.ceiling - model.floor))
        lift = free_rise + math.log(-math.expm1(-free_rise))
        if found := run([lift, *near[4:]], (near.a, near.q, near.s), 0.3):
            return found
    odds, eta, eta_prime = _first_shares(model)
    lift = min(0.0, math.log((model.ceiling - model.floor) / 2))
    model.share((log_delta1(model, odds), eta, eta_prime))
    for point in _from_above(model, model.floor + _rise(model, lift)):
        if found := run([lift, odds, eta, eta_prime], point, 0.7):
            return found
    return None


def _settle(
    model: Model, size: Stepsize, start: Root, tolerance: float, margin: float = 0, least_s: float = -math.inf
) -> Root | None:
    """The least G_z, Q and S at the high stepsize, with S stretched to cover the low one."""
    log, needs, a, stretch = model.log, model.needs, size.high, size.high - size.low + margin
    gap, reach = model.gap, 0

    def residual(point: Triple) -> Triple:
        nonlocal reach
        g, q, s = point
        cost, U, Q, S, reach = needs(a, g, q, s)
        return log((gap + cost) / U) + margin, log(Q) + margin - q, max(log(S) + stretch, least_s) - s

    root = solve(residual, start, tolerance)
    return root if reach < 1 else None


def fixed(model: Model, size: Stepsize, near: Draft | None = None, **limits: float) -> Draft | None:
    """The draft with the least S at a given stepsize, if the search starts at a feasible point."""

    def attempt(x: Sequence[float], start: Root) -> tuple[Draft, Root] | None:
        model.share((log_delta1(model, x[0]), x[1], x[2]))
        root = _settle(model, size, start, _SOLVED)
        return root and (Draft(size.high, *root.point, *x), root)

    odds, eta, eta_prime = near[4:] if near else _first_shares(model)
    model.share((log_delta1(model, odds), eta, eta_prime))
    starts = [_from_below(model, size.high), near and near[1:4]]
    for start in filter(None, starts):
        if found := _Trials(attempt, Root(start)).run([odds, eta, eta_prime], 0.3 if near else 0.7, **limits):
            return found
    return None


def _from_below(model: Model, a: float) -> Triple | None:
    """Rough logarithms of G_z, Q and S, just short of the smaller of the two solutions."""
    g = model.floor
    try:
        q, s = _first_energies(model, a, g)
        for _ in range(_MAX_PASSES):
            cost, U, Q, S, reach = model.needs(a, g, q, s)
            if reach > 1:
                return None
            step = model.log((model.gap + cost) / U) / 2  # U grows no faster than G_z squared
            g, q, s = g + step, model.log(Q), model.log(S)
            if step < _ROUGH / 10:
                break
    except OUTSIDE:
        return None
    return g, q, s


def finish(model: Model, size: Stepsize, draft: Draft, shares: Triple, least_s: float) -> Triple | None:
    """log G_z, log Q and log S with room to spare, once the logarithms ``shares`` are those of the digits."""
    model.share(shares)
    root = _settle(model, size, Root((draft.g, draft.q, draft.s)), _MARGIN / 20, _MARGIN, least_s)
    return root and root.point
