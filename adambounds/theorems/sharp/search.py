"""The search along one route, in logarithms. It only proposes: ``certify`` sends its drafts to the checker.

Conditions 3 to 5 hold with equality at a good certificate, so three numbers are solved for and only the
rest are searched over. With a free stepsize, G_z is searched over and alpha_bar solved for. That way
round, every trial has a solution, and the search does not stumble over the edge of the feasible region.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from adambounds.theorems.search import OUTSIDE
from adambounds.theorems.sharp.model import Choices, Model
from adambounds.theorems.sharp.numerics import Root, Triple, descend, solve

_SOLVED, _CONVERGED = 2e-5, 5e-5  # the residual left in a trial, and the least gain worth a sweep
_MAX_ODDS = 9.0  # beyond it, rounding delta1 would matter
_ROUGH, _MAX_PASSES = 0.3, 60  # the accuracy of a starting point, and the effort spent on it
_COLD_STEP, _WARM_STEP = 0.7, 0.3  # the first step of a descent from a guess, and from a similar answer
_MARGIN = 1e-6  # by which a finished draft meets each condition
_NEAR_LIMIT = 0.1  # of the logarithm of a stepsize
_CLEARANCE = 2e-5  # that a trial leaves in the locality condition, so that it can still be finished


class Draft(NamedTuple):
    """A proposed certificate, before its numbers are rounded to decimal digits."""

    log_alpha_bar: float
    log_G_z: float
    log_Q: float
    log_S: float
    choices: Choices


class Stepsizes(NamedTuple):
    """The logarithms of the least and the greatest alpha_bar that one certificate must cover."""

    low: float
    high: float


class _Trials:
    """An objective for ``descend``: solves for the rest of a draft, from the best draft so far."""

    def __init__(
        self,
        attempt: Callable[[Sequence[float], Root, float], tuple[Draft, Root] | None],
        root: Root,
        score: Callable[[Draft], float] = lambda draft: draft.log_S,
    ) -> None:
        self._attempt, self._root, self._score = attempt, root, score
        self.best: Draft | None = None
        self.value, self._rival = math.inf, math.inf

    def __call__(self, x: Sequence[float]) -> float:
        behind = min(self.value - self._rival, 1) if self.best else 0  # a losing route needs little accuracy
        try:
            found = self._attempt(x, self._root, max(_SOLVED, behind / 20))
        except OUTSIDE:
            found = None
        if found is None or found[0].choices.log_odds > _MAX_ODDS:
            return math.inf
        if (value := self._score(found[0])) < self.value:
            (self.best, self._root), self.value = found, value
        return value

    def run(self, x: list[float], step: float, patience: float = math.inf, **limits: float) -> Draft | None:
        """Descend from ``x``, unless its score is more than ``patience`` behind the rival's."""
        self._rival = limits.get("rival", math.inf)
        if self(x) < self._rival + patience:
            descend(self, x, self.value, step=step, tolerance=_CONVERGED, **limits)
        return self.best


def _to_log_G_z(model: Model, coordinate: float) -> float:
    """Any real ``coordinate`` gives a log G_z between the model's floor and its ceiling."""
    softplus = max(coordinate, 0) + math.log1p(math.exp(-abs(coordinate)))
    return model.floor + 1 / (1 / softplus + 1 / (model.ceiling - model.floor))


def _from_log_G_z(model: Model, log_G_z: float) -> float:
    softplus = 1 / (1 / (log_G_z - model.floor) - 1 / (model.ceiling - model.floor))
    return softplus + math.log(-math.expm1(-softplus))


def _first_choices(model: Model) -> Choices:
    """Typical values, with eta and eta_prime scaled to the descent that the gap leaves over."""
    if model.route == "logarithmic":  # here the best shares fall about as T^(-1/4)
        share = min(-2.0, -model.logs["T"] / 4) - 1.5
        return Choices(0.5, share, share, 0.0)
    room = math.log(-math.expm1(model.floor - model.ceiling))
    log_eta = room - (4 if model.route == "joint" else 2)
    return Choices(1.0, log_eta, room - (2.5 if model.setting.beta1 else 12), 0.0)


def free(model: Model, near: Draft | None = None, *, largest: bool = False, **limits: float) -> Draft | None:
    """The draft with the least S or, if ``largest``, the largest stepsize. ``limits`` are ``descend``'s."""
    log, needs, gap, is_local = model.log, model.needs, model.gap, bool(model.setting.p)

    def attempt(x: Sequence[float], start: Root, tolerance: float) -> tuple[Draft, Root] | None:
        log_G_z, choices = _to_log_G_z(model, x[0]), Choices(*x[1:])

        def residual(point: Triple) -> Triple:
            log_alpha_bar, log_Q, log_S = point
            cost, U, Q, S, reach = needs(log_alpha_bar, log_G_z, log_Q, log_S)
            excess = log(cost / (U - gap))
            return max(excess, log(reach)) if is_local else excess, log(Q) - log_Q, log(S) - log_S

        model.choose(choices)
        if (root := solve(residual, start, tolerance)) is None:
            return None
        log_alpha_bar, log_Q, log_S = root.point
        return Draft(log_alpha_bar, log_G_z, log_Q, log_S, choices), root

    def score(draft: Draft) -> float:
        return -draft.log_alpha_bar if largest else draft.log_S

    def run(x: list[float], start: Triple, step: float) -> Draft | None:
        patience = 3 if model.route == "logarithmic" else math.inf  # its first guess is never that far off
        draft = _Trials(attempt, Root(start), score).run(x, step, patience, **limits)
        if draft and is_local and score(draft) < limits.get("rival", math.inf) + _ROUGH:
            return min(draft, _at_local_limit(model, draft, score, **limits) or draft, key=score)
        return draft

    if near and model.floor < near.log_G_z < model.ceiling:
        x = [_from_log_G_z(model, near.log_G_z), *near.choices]
        if found := run(x, (near.log_alpha_bar, near.log_Q, near.log_S), _WARM_STEP):
            return found
    coordinate, choices = min(0.0, math.log((model.ceiling - model.floor) / 2)), _first_choices(model)
    model.choose(choices)
    for point in _starts_from_above(model, _to_log_G_z(model, coordinate)):
        if found := run([coordinate, *choices], point, _COLD_STEP):
            return found
    return None


def _at_local_limit(
    model: Model, near: Draft, score: Callable[[Draft], float], **limits: float
) -> Draft | None:
    """The best draft whose stepsize is the largest that condition 2 allows, if ``near`` is almost one.

    Conditions 2 and 3 meet in a ridge, on which the descent of ``free`` stalls. This one follows it.
    """
    model.choose(near.choices)
    if near.log_alpha_bar < model.log_local_limit(near.log_Q) - _NEAR_LIMIT:
        return None

    def residual(point: Triple) -> Triple:
        log_G_z, log_Q, log_S = point
        cost, U, Q, S, _ = model.needs(model.log_local_limit(log_Q), log_G_z, log_Q, log_S)
        return model.log((model.gap + cost) / U), model.log(Q) - log_Q, model.log(S) - log_S

    def attempt(x: Sequence[float], start: Root, tolerance: float) -> tuple[Draft, Root] | None:
        model.choose(choices := Choices(*x))
        root = solve(residual, start, tolerance)
        return root and (Draft(model.log_local_limit(root.point[1]), *root.point, choices), root)

    start = Root((near.log_G_z, near.log_Q, near.log_S))
    return _Trials(attempt, start, score).run(list(near.choices), _WARM_STEP, **limits)


def _starts_from_above(model: Model, log_G_z: float) -> Iterator[Triple]:
    """Ever better logarithms of alpha_bar, Q and S. As Q and S rise, alpha_bar falls to its solution."""
    logs, log = model.logs, model.log
    log_alpha_bar = min(log(model.gap) - log_G_z, -logs["Lp"] if model.setting.p else math.inf)
    log_alpha_bar -= logs["d"] / 2
    log_Q = log_S = 2 * log_G_z - logs["T"] - 20
    accuracy, damping, excess = _ROUGH, 1.0, 0.0
    for count in range(1, 4 * _MAX_PASSES + 1):
        cost, U, Q, S, reach = model.needs(log_alpha_bar, log_G_z, log_Q, log_S)
        before, excess = excess, log(cost / (U - model.gap)) / 2  # as if cost grew as alpha_bar squared
        if model.setting.p:
            excess = max(excess, log(reach))
        damping = damping / 2 if before * excess < 0 else min(1.5 * damping, 1)
        log_alpha_bar -= damping * excess
        change = abs(log(Q) - log_Q) + abs(log(S) - log_S)
        if abs(excess) < _ROUGH:
            log_Q, log_S = log(Q), log(S)
        if change + abs(excess) < accuracy or count % _MAX_PASSES == 0:
            yield log_alpha_bar, log_Q, log_S
            accuracy /= 3


def fixed(model: Model, stepsizes: Stepsizes, near: Draft | None = None, **limits: float) -> Draft | None:
    """The draft with the least S at a given stepsize, if the search starts at a feasible point."""

    def attempt(x: Sequence[float], start: Root, tolerance: float) -> tuple[Draft, Root] | None:
        model.choose(choices := Choices(*x))
        root = _least_solution(model, stepsizes, start, tolerance, clearance=_CLEARANCE)
        return root and (Draft(stepsizes.high, *root.point, choices), root)

    choices, step = (near.choices, _WARM_STEP) if near else (_first_choices(model), _COLD_STEP)
    model.choose(choices)
    starts = [_start_from_below(model, stepsizes.high), near and (near.log_G_z, near.log_Q, near.log_S)]
    for start in filter(None, starts):
        if found := _Trials(attempt, Root(start)).run(list(choices), step, **limits):
            return found
    return None


def _start_from_below(model: Model, log_alpha_bar: float) -> Triple | None:
    """Rough logarithms of G_z, Q and S, just short of the smaller of the two solutions."""
    log, log_G_z = model.log, model.floor
    log_Q = log_S = 2 * log_G_z - model.logs["T"]
    try:
        for _ in range(_MAX_PASSES):  # conditions 4 and 5 alone, at the least G_z
            _, _, Q, S, _ = model.needs(log_alpha_bar, log_G_z, log_Q, log_S)
            change = abs(log(Q) - log_Q) + abs(log(S) - log_S)
            log_Q, log_S = log(Q), log(S)
            if change < _ROUGH:
                break
        for _ in range(_MAX_PASSES):
            cost, U, Q, S, reach = model.needs(log_alpha_bar, log_G_z, log_Q, log_S)
            if reach > 1:
                return None
            step = log((model.gap + cost) / U) / 2  # U grows no faster than G_z squared
            log_G_z, log_Q, log_S = log_G_z + step, log(Q), log(S)
            if step < _ROUGH / 10:
                break
    except OUTSIDE:
        return None
    return log_G_z, log_Q, log_S


def _least_solution(
    model: Model,
    stepsizes: Stepsizes,
    start: Root,
    tolerance: float,
    *,
    margin: float = 0,
    clearance: float = 0,
    least_log_S: float = -math.inf,
) -> Root | None:
    """The least G_z, Q and S at the high stepsize, with S stretched to cover the low one."""
    log, needs, gap, (low, high) = model.log, model.needs, model.gap, stepsizes
    stretch = high - low + margin

    def residual(point: Triple) -> Triple:
        log_G_z, log_Q, log_S = point
        cost, U, Q, S, _ = needs(high, log_G_z, log_Q, log_S)
        shortfall = max(log(S) + stretch, least_log_S) - log_S
        return log((gap + cost) / U) + margin, log(Q) + margin - log_Q, shortfall

    root = solve(residual, start, tolerance)
    if root and model.setting.p and high > model.log_local_limit(root.point[1]) - clearance:
        return None
    return root


def finish(model: Model, stepsizes: Stepsizes, draft: Draft, least_log_S: float = -math.inf) -> Draft | None:
    """``draft`` solved accurately and with room to spare, for the choices that ``model`` now holds."""
    start = Root((draft.log_G_z, draft.log_Q, draft.log_S))
    root = _least_solution(model, stepsizes, start, _MARGIN / 20, margin=_MARGIN, least_log_S=least_log_S)
    return root and Draft(stepsizes.high, *root.point, draft.choices)
