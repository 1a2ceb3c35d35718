"""Search for points at which supplied constants break their assumptions.

The search is in floats and is not trusted: ``refutation`` judges each witness. Finding none proves nothing.
"""

from collections.abc import Callable, Iterator, Mapping
from functools import partial
from types import SimpleNamespace
from typing import Any

import numpy as np

from adambounds.arithmetic.balls import precision
from adambounds.arithmetic.exact import Exact, Numeral, exact
from adambounds.arithmetic.reading import integer, read_seed
from adambounds.arithmetic.rounding import round_up
from adambounds.errors import InputError, refuse
from adambounds.parameters import read_parameters, require
from adambounds.problems.descriptions import refuse_changes
from adambounds.problems.evolution import Evolution
from adambounds.problems.falsification import MARGIN, Falsification, Finding
from adambounds.problems.kinks import pairs_across_kinks
from adambounds.problems.models.enclosure import Floats
from adambounds.problems.models.model import Model
from adambounds.problems.probe import FLOAT_ERROR, Point, Probe, directions, exact_point, floats, norms, probe
from adambounds.problems.refutation import BITS, Judge, distance
from adambounds.setting import BY_COORDINATE, PROBLEM, Setting, overridden
from adambounds.start import read_start, second_moment_limit

SMOOTHNESS, SECOND_MOMENT = "Assumption 3.2", "Assumption 3.3"

_MAX_RELATIVE_ERROR = 1e-5
_PRODUCTS = 10**7  # of a feature and a weight, for one point in all rounds

AtPoints = Callable[[Floats], Floats]


def falsify(
    problem: object,
    setting: Setting | Mapping[str, Any] | None = None,
    *,
    seed: Numeral = 0,
    rounds: Numeral | None = None,
    **constants: Numeral,
) -> Falsification:
    """Test a setting, or any of (L0, Lp, p), (A, B, C, rho1, rho2), gap, grad_norm and ``BY_COORDINATE``.

    ``problem`` is a formula, an ``Instance`` (which may hold callables) or a data model. The constants
    belong to the setting's start if it has one, and otherwise to the problem's. Each claim is searched for
    ``rounds`` generations: by default 40, or as few as 5 for a large model.

    >>> round(falsify("cosh(x)", L0=1, Lp=1, p=1).witness.ratio, 2)
    1.72
    """
    view, seed = probe(problem), read_seed(seed)
    if not isinstance(setting, Setting | Mapping | None):
        raise refuse("setting", setting, "must be a Setting, or a mapping of constants")
    stated = setting.given() if isinstance(setting, Setting) else overridden({}, setting or {})
    stated |= overridden({}, constants)
    start = stated.pop("start", None)
    if isinstance(view.problem, Model):
        refuse_changes(stated, "test them against a model with that l2", ridge=view.problem.l2)
    stated = {name: value for name, value in stated.items() if name != "source" and value is not None}
    x = {name: value for name, value in read_parameters(stated).items() if name in PROBLEM + BY_COORDINATE}
    if x.get("d", len(view.start)) != len(view.start):
        raise refuse("d", x["d"], f"must be {len(view.start)}, the dimension of the problem")
    count = _usual_rounds(view) if rounds is None else integer(rounds, "rounds", 1, 10_000)
    evolution = Evolution(view, np.random.default_rng(seed), count)
    with np.errstate(all="ignore"), precision(BITS):
        point = _start(view, start)
        findings = tuple(_Search(evolution, Judge(view, x, point)).findings(stated))
    if not findings:
        raise InputError("no constants to test: give L0, Lp and p, or C, or gap")
    moved = None if point is view.exact_start else tuple(floats(point).tolist())
    return Falsification(view.problem, _tested(x), seed, count, findings, moved)


def _tested(constants: Mapping[str, Exact]) -> dict[str, Exact]:
    """Without those that belong to a claim that was not made, such as the defaults for the noise."""
    unused = set()
    if "C" not in constants:
        unused |= {"A", "B", "rho1", "rho2"}
    if constants.keys().isdisjoint(("G_coord", "G_sample")):
        unused.add("G_slope")
    return {name: value for name, value in constants.items() if name not in unused}


def _usual_rounds(view: Probe) -> int:
    """The first rounds gain the most, and each costs some hundred passes over a model's data."""
    products = view.problem.X.size * view.problem.outputs if isinstance(view.problem, Model) else 0
    return max(5, min(40, _PRODUCTS // (products + 1)))


def _start(view: Probe, given: object) -> Point:
    if given is None:
        return view.exact_start
    point = np.broadcast_to(read_start(given, exact(len(view.start))), len(view.start))
    return view.exact_start if (point == view.start).all() else exact_point(point)


class _Search:
    """One method for each claim. A score is a ratio of left side to right side, or -1 if it is undefined."""

    def __init__(self, evolution: Evolution, judge: Judge) -> None:
        self.evolution, self.judge, self.view, self.start = evolution, judge, judge.view, judge.start
        self.x = SimpleNamespace(**{"G_slope": 0.0} | {name: float(x) for name, x in judge.claimed.items()})

    def findings(self, stated: Mapping[str, object]) -> Iterator[Finding]:
        if stated.keys() & {"L0", "Lp", "p"}:
            require(("L0", "Lp", "p"), stated)
            found = self.smoothness()
            yield found if found.refutes else self.kink() or found
        if stated.keys() & {"A", "B", "C", "rho1", "rho2"}:
            require(("C",), stated)
            yield self.unless_variance_is_infinite(SECOND_MOMENT, self.second_moment)
        if "gap" in stated:
            yield self.gap()
        if "grad_norm" in stated:
            yield self.finding("grad_norm", self.judge.grad_norm(), self.start)
        for name in ("C_coord", "C4", "G_coord", "G_sample"):
            if name in stated:
                search = partial(self.by_coordinate, name)
                yield search() if name == "G_coord" else self.unless_variance_is_infinite(name, search)

    def finding(self, claim: str, ratio: float, *points: Point, remark: str = "") -> Finding:
        places, refutes = tuple(tuple(floats(point).tolist()) for point in points), ratio > MARGIN
        return Finding(claim, ratio, places, refutes and self.view.is_rigorous, remark if refutes else "")

    def unless_variance_is_infinite(self, claim: str, search: Callable[[], Finding]) -> Finding:
        try:
            self.view.variance(self.view.start[None])
        except InputError:
            return self.finding(claim, np.inf, self.start, remark="as anywhere, the variance is infinite")
        return search()

    def smoothness(self) -> Finding:
        """A member is a point and a step from it, of shape (2, d)."""
        search, gradient, x = self.evolution, self.view.gradient, self.x
        radius = (1 - 1e-9) / max(x.Lp, 1e-300)
        usual_error, relative_error = self.gradient_errors()

        def score(pairs: Floats) -> Floats:
            u, v = pairs[:, 0], pairs.sum(axis=1)
            first, second, apart = gradient(u), gradient(v), norms(v - u)
            sizes = np.array([norms(first), norms(second)])
            limit = x.L0 + x.Lp * sizes.min(axis=0) ** x.p  # the smaller gradient decides, in either order
            error = usual_error + relative_error * sizes.sum(axis=0) + FLOAT_ERROR * limit * norms(u)
            change = norms(second - first) - error
            valid = (apart * x.Lp < 1) & (apart > 0) & np.isfinite(change)
            return np.where(valid, np.maximum(change, 0) / (limit * apart), -1)

        def steps(along: Floats, points: Floats) -> Floats:
            lengths = np.minimum(search.scales(len(along), -3, 2) * radius, radius)
            lengths[::4] = np.minimum(lengths[::4], 1e-3 * (1 + norms(points[::4])[:, None]))
            return directions(along) * lengths

        def vary(pairs: Floats) -> Floats:
            points, along = search.shaken(pairs[:, 0]), pairs[:, 1].copy()
            points[::3] = pairs[::3, 0]
            along[::3] = gradient(pairs[::3].sum(axis=1)) - gradient(pairs[::3, 0])  # the power method
            along[1::3] = search.shaken(directions(along[1::3]))
            return np.stack([points, steps(along, points)], axis=1)

        points = search.points()
        first = np.stack([points, steps(search.vectors(len(points)), points)], axis=1)
        ratio, (point, step) = search.climb(score, first, vary)
        ends = np.array([point, point + step])
        u, v = map(exact_point, ends[np.argsort(norms(gradient(ends)))])
        return self.finding(SMOOTHNESS, self.judge.smoothness(u, v) if ratio > 1 else ratio, u, v)

    def kink(self) -> Finding | None:
        for ratio, u, v in pairs_across_kinks(self.judge, self.evolution):
            if ratio > MARGIN:
                remark = f"at most {round_up(distance(u, v), 2)} apart, across a kink"
                return self.finding(SMOOTHNESS, ratio, u, v, remark=remark)
        return None

    def gradient_errors(self) -> tuple[float, float]:
        """The error of a float gradient, absolute and relative, as seen at the start.

        The search allows for it, or it would climb towards rounding errors and miss real witnesses.
        """
        start = self.view.start
        computed, reading = self.view.gradient(start[None])[0], self.view.read(exact_point(start)).gradient
        error, size = 2 * float(distance(exact_point(computed), reading).upper()), norms(computed)
        relative = np.fmin(error / size, _MAX_RELATIVE_ERROR) if error else 0
        absolute = np.nan_to_num(error + FLOAT_ERROR * size, posinf=0)
        return float(absolute), FLOAT_ERROR + float(relative)

    def climb(
        self, score: AtPoints, judge: Callable[[Point], float], vary: AtPoints | None = None
    ) -> tuple[float, Point]:
        """The largest ratio found, and where. One above 1 is the judge's."""
        ratio, best = self.evolution.climb(score, self.evolution.points(), vary or self.evolution.shaken)
        point = exact_point(best)
        return judge(point) if ratio > 1 else ratio, point

    def second_moment(self) -> Finding:
        view, x = self.view, self.x
        floor = float(view.floor()) if x.A else 0.0
        cancelled = self.judge.cancelled

        def score(points: Floats) -> Floats:
            g, value = norms(view.gradient(points)), view.value(points) if x.A else np.zeros(len(points))
            gap = np.maximum(value - floor, 0) + FLOAT_ERROR * (abs(value) + abs(floor))
            limit = second_moment_limit(SimpleNamespace(**vars(x) | {"gap": gap, "B": x.B - cancelled}), g)
            return _scores(view.variance(points) + (1 - cancelled) * g * g, limit)

        remark = "with |grad f|^2 taken from both sides" if cancelled else ""
        return self.finding(SECOND_MOMENT, *self.climb(score, self.judge.second_moment), remark=remark)

    def gap(self) -> Finding:
        view = self.view
        first = float(view.value(floats(self.start)[None])[0])

        def score(points: Floats) -> Floats:
            values = view.value(points)
            return _scores(first - values - 10 * FLOAT_ERROR * (abs(first) + abs(values)), self.x.gap)

        def descend(points: Floats) -> Floats:
            return points - view.gradient(points) * self.evolution.scales(len(points), -5, 2)

        remark = "where f is more than gap below its starting value"
        return self.finding("gap", *self.climb(score, self.judge.gap, descend), remark=remark)

    def by_coordinate(self, name: str) -> Finding:
        view, limit, start = self.view, getattr(self.x, name), floats(self.start)

        def score(points: Floats) -> Floats:
            if name in ("C_coord", "C4"):
                second, fourth = view.noise_moments(points).swapaxes(0, 1)
                return _scores(second.max(axis=1) if name == "C_coord" else fourth.sum(axis=1), limit)
            sizes = abs(view.largest_sample(points) if name == "G_sample" else view.gradient(points))
            return _scores(sizes, limit + self.x.G_slope * abs(points - start)).max(axis=1)

        return self.finding(name, *self.climb(score, partial(self.judge.by_coordinate, name)))


def _scores(left: Floats, right: Floats | float) -> Floats:
    """A left side near underflow counts as 0."""
    return np.where(np.isfinite(left), np.where(left > 1e-250, left / right, 0), -1)
