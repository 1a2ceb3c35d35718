"""A seeded attack on every route of the stock bound: pairs of a certificate and a hard problem in its class.

Run ``python benchmarks/stock_campaign.py [PAIRS [SEED]]``. docs/witnesses.md has the results.
The problem is drawn first, and ``Instance.setting`` proves its class.

Ten set cases come first, then random ones, and the last 65% vary the closest pair met so far. Three
conclusions are measured on 128 runs: the bound S; the height F_max, against the largest f - f* or, in
expectation, the mean of the last; and the budget D, against the sum that the proof bounds by it.
"""

import math
import random
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from fractions import Fraction
from itertools import cycle
from types import SimpleNamespace
from typing import Any, NamedTuple

import numpy as np

import adambounds as ab
from adambounds.algorithms.schedules import read_schedule
from adambounds.arithmetic.balls import precision
from adambounds.arithmetic.exact import exact
from adambounds.arithmetic.rounding import round_up
from adambounds.document import Grid, Paragraph, text_lines
from adambounds.problems.backends import ARRAYS
from adambounds.problems.noise import Multiplicative, Query
from adambounds.problems.piecewise import PiecewiseLinear
from adambounds.simulation.statistics import quantile
from adambounds.simulation.witness.find import lower_mean
from adambounds.simulation.witness.shapes import floats
from adambounds.simulation.witness.valley import Skewed
from adambounds.theorems.certificate import Certificate
from adambounds.theorems.checker import evaluate
from adambounds.theorems.stock.family import WEIGHTED_MEAN
from adambounds.theorems.stock.search import Question, certify
from adambounds.theorems.stock.statement import METHODS

PAIRS = 2010
RUNS = 128
REPLAYED = 400  # the longest run whose budget is measured, in numpy
TARGETS = ("bound", "height", "budget")
SCALED = ("slope", "gap", "sd", "odds", "lr", "eps", "period")
BASE = {"T": 20_000, "d": 1, "delta": 0.5, "shape": "bowl", "slope": 0.1, "gap": 0, "sd": 1, "odds": 1}
BASE |= {"mode": 0, "period": 10, "duty": 1, "growth": None, "moments": True, "beta1": 0, "share": 0.01}
BASE |= {"rmsprop": False, "eps": 1e-8, "lr": 0.1, "tune": False, "schedule": "warmup", "warmup": 20}
DESCENT = BASE | {"shape": "huber", "slope": 1, "gap": 30, "lr": 0.001, "share": 0.002}
SHORT = BASE | {"T": REPLAYED}
CORNERS = (
    DESCENT,  # the gap is nearly all of the budget, and is spent just in time
    DESCENT | {"sd": 0, "gap": 20},
    DESCENT | {"beta1": 0.9, "share": 0.02, "schedule": "cosine", "lr": 0.02, "odds": 100},
    DESCENT | {"slope": 0.1, "gap": 20, "sd": 1e-3, "eps": 100, "lr": 0.1},
    SHORT | {"eps": 100, "share": 0.3, "d": 4},  # curvature is nearly all
    SHORT | {"lr": 3, "share": 0.02},
    BASE | {"lr": 1, "share": 0.002},
    BASE | {"beta1": 0.9, "share": 0.1, "mode": 1, "odds": 30, "lr": 1, "d": 2},
    SHORT
    | {"shape": "huber", "slope": 0.05, "share": 0.1, "odds": 100, "lr": 1e-2},  # the bias is nearly all
    SHORT | {"shape": "huber", "gap": 1, "eps": 100, "lr": 1e-5, "delta": 0.2},  # the martingale is
)


@dataclass(frozen=True)
class Adversary(Skewed):
    """``Skewed`` noise, in the share ``duty`` of each ``period``. It follows a running average of g or g^2.

    In mode 0 its skew follows the slope, and in mode 1 the momentum. In mode 2 it follows the slope, but is
    silent until v has decayed below ``duty`` times its variance. Each of these choices is made before the
    draw, so the mean is 0 and the moments are at most those of ``Skewed``.
    """

    mode: Any
    decay: Any
    period: Any
    duty: Any
    name = "adversary"
    remembers = True

    @property
    def numbers(self):
        threshold = Fraction(math.cos(math.pi * self.duty) if self.duty < 1 else -2)
        clock = Fraction(2 * math.pi) / self.period, threshold
        return *super().numbers, self.mode, self.decay, *clock, self.duty * self.sd**2

    def noise(self, xp, numbers, variate, query):
        *skew, mode, decay, frequency, threshold, low = numbers
        followed = xp.where(xp.abs(mode - 1) < 0.5, query.memory, query.slope)
        noise, _ = super().noise(xp, skew, variate, query._replace(slope=followed))
        by_clock = xp.where(xp.cos(frequency * query.t) > threshold, noise, 0)
        noise = xp.where(mode > 1.5, xp.where(query.memory < low, noise, 0), by_clock)
        g = query.slope + noise
        return noise, decay * query.memory + (1 - decay) * xp.where(mode > 1.5, g * g, g)


class Pair(NamedTuple):
    """For each target, a lower confidence limit for what the runs reach, and the certificate's limit.

    Height and budget are measured from what the start alone accounts for.
    """

    choices: dict
    certificate: Certificate
    instance: ab.Instance
    reached: dict[str, tuple[float, float]]

    def closeness(self, target):
        reached, limit = self.reached.get(target, (0, 1))
        return reached / limit

    def is_violated(self, divisor=1, targets=TARGETS):
        """NaN is a violation."""
        return not all(self.closeness(target) * divisor <= 1 for target in targets)


def draw(rng, longest):
    """The curvature is 1, which loses nothing: Adam's runs rescale."""

    def spread(low, high):
        return low * (high / low) ** rng.random()

    def pick(*options):
        return rng.choice(options)

    T = int(pick(spread(10, REPLAYED), spread(10, longest)))
    return {
        "T": T,
        "d": pick(1, 1, 2, 4, 16),
        "delta": pick(0.05, 0.2, 0.5, 0.9),
        "shape": pick("huber", "huber", "bowl", "quartic"),
        "slope": spread(0.01, 10),
        "gap": pick(0, spread(1e-4, 1), spread(0.1, 1000)),
        "sd": pick(0, *(spread(1e-3, 10) for _ in range(5))),
        "odds": pick(1, spread(1, 10 * T), spread(1, 10 * T), 1 / spread(1, T)),
        "mode": pick(0, 1, 1, 2),
        "period": spread(2, T),
        "duty": pick(1, spread(0.01, 1)),
        "growth": pick(None, None, "A", "B"),  # how the class allows for noise that grows with the slope
        "moments": pick(True, True, False),  # whether the class has C_coord and C4
        "beta1": pick(0, 0, 0.05, 0.5, 0.9, 0.9, 0.99),
        "share": pick(spread(1e-4, 0.6), spread(0.05, 0.99)),  # 1 - beta2, over 1 - beta1
        "rmsprop": pick(False, True),
        "eps": pick(1e-8, spread(1e-3, 1), spread(1, 1e4)),
        "lr": spread(1e-4, 1),  # in units of the denominator
        "tune": pick(False, False, False, True),
        "schedule": pick("warmup", "cosine", "cosine", "bursts", "random", "late"),
        "warmup": pick(1, int(spread(2, 3 * T))),
    }


def varied(rng, choices, fresh):
    changes = {name: fresh[name] for name in rng.sample(sorted(fresh), rng.randint(0, 2))}
    return choices | changes | {x: choices[x] * 10 ** rng.uniform(-0.7, 0.7) for x in rng.sample(SCALED, 2)}


def _schedule(x):
    t = np.arange(x.T)
    listed = {
        "bursts": 1.0 * (t % round(x.period + 1) <= x.duty * x.period / 2),
        "random": np.random.default_rng(x.T).random(x.T - 1) ** 4,
        "late": np.where(t >= 0.9 * x.T - 1, 3.0, 0.0),
    }
    return read_schedule(listed.get(x.schedule, f"{x.schedule}:{x.warmup}"))


def problem(x, statement):
    """The instance, and a class that is proved to hold it."""
    is_stopped, method = statement.claim.criterion == "probability", METHODS[statement]
    decay = x.beta1 if x.mode == 1 else 1 - x.share * (1 - x.beta1)
    uphill = x.odds / (1 + x.odds)
    laws = [Adversary(x.sd / math.sqrt(x.d), uphill, uphill, x.mode, decay, x.period, min(x.duty, 1))]
    grows = is_stopped and x.growth
    if grows:
        laws.append(Multiplicative(0.5))
    is_quartic, height = x.shape == "quartic" and is_stopped and method.endswith("eps"), x.gap / x.d
    objective, start, slope = "x^2/2", math.sqrt(2 * height), x.slope
    if is_quartic:
        objective, start = "x^4/4", (4 * height) ** 0.25
    elif x.shape == "huber":
        objective = PiecewiseLinear([(-slope, -slope), (slope, slope)])
        start = start if start < slope else height / slope + slope / 2
    instance = ab.Instance(objective, laws, d=x.d, start=start)

    eps = x.eps + (3 * x.sd if method == "large-eps" else 0)
    setting = instance.setting(T=x.T, delta=x.delta, beta1=x.beta1, eps=f"{eps:.3g}")
    if grows == "A" and not is_quartic:  # |h|^2 <= 2 (f - f*)
        setting = setting.replace(A=0.5, B=1)
    if method == "passive-square":
        noise = max(map(abs, laws[0].numbers[1:3]))
        first, growth = (slope, 0) if x.shape == "huber" else (start, 1)
        largest = round_up(exact(first).fraction() + noise, 12)
        setting = setting.replace(G_coord=first, G_sample=largest, G_slope=growth)
    elif not x.moments:
        setting = setting.replace(C_coord=None, C4=None)
    return instance, setting


def certified(x, statement, setting):
    method, kappa = METHODS[statement], f"{x.share * (1 - x.beta1):.3g}"
    size = float(setting.eps) + x.sd / math.sqrt(x.d) + min(x.slope, math.sqrt(x.gap / x.d))
    choices = {
        "lr": exact(f"{x.lr * size * (1 - x.beta1):.3g}"),
        "beta2": exact(1 - Fraction(kappa)),
        "bias_correction": not (x.rmsprop and x.beta1 == 0 and method.endswith("eps")),
    }
    if statement.claim.statistic is WEIGHTED_MEAN:
        choices["schedule"] = _schedule(x)
    check = certify([statement], Question(setting, choices, ("lr",) if x.tune else ()), 4)
    return check.certificate if check and 1e-9 < check.certificate.lr < 1e9 else None


def scales(certificate):
    """The setting, and the numbers of the proof, as floats."""
    names = ["F_max", "start", "alpha", "L"]
    is_passive = METHODS[certificate.statement].startswith("passive")
    names += ["c_bar", "k", "Lambda", "b_q", "P"] if is_passive else ["eps_bar", "vartheta"]
    with precision(128):
        (values,) = evaluate(certificate, tuple(names))
    given = {name: float(value) for name, value in (values | dict(certificate.numbers)).items()}
    return SimpleNamespace(**vars(floats(certificate.setting)), **given, is_passive=is_passive)


def spent(certificate, instance, seed):
    """What the proof bounds by D, in each run: the left side of (5) with (6), or F + the sum of S.8."""
    x, adam, rng = scales(certificate), certificate.algorithm, np.random.default_rng(seed)
    h, T = {name: float(value) for name, value in adam.numbers().items()}, int(x.T)
    times, kappa, schedule = np.arange(1.0, T + 1), h["kappa"], adam.schedule
    rates = np.full(T, float(adam.lr))
    if schedule and schedule.factors:
        rates *= (*schedule.factors, 0)[:T]
    elif schedule:
        rates *= schedule.factor(ARRAYS, times, x.T, float(schedule.warmup))
    filled = 1 - (1 - kappa) ** times if adam.bias_correction else np.ones(T)
    if x.is_passive:
        weights = rates * np.minimum(1, np.sqrt(filled) / (1 - x.beta1**times) / x.knee)
    else:
        lags = (1 - x.beta1) * x.beta1 ** np.arange(T)
        weights = [np.minimum.accumulate(rates[j:]) @ lags[: T - j] for j in range(T)]

    theta = np.tile(instance.start_floats, RUNS)
    state, total, memory = {"m": 0 * theta, "v": 0 * theta}, 0 * theta, 0 * theta
    adversary, *growing = instance.noise
    numbers = list(map(float, adversary.numbers))
    for t, rate, weight, full in zip(times, rates, weights, filled, strict=True):
        (slope,), old = instance.objective.gradient([theta]), (1 - kappa) * state["v"]
        if x.is_passive:
            total += weight * slope**2 / (np.sqrt(old + (x.k * slope) ** 2) + x.c_bar)
        else:
            total += (
                weight * slope**2 / (np.sqrt((old + kappa * (x.vartheta * slope) ** 2) / full) + x.eps_bar)
            )
        noise, memory = adversary.noise(ARRAYS, numbers, rng.random(theta.size), Query(slope, t, memory))
        for law in growing:
            noise = noise + float(law.sd) * slope * rng.standard_normal(theta.size)
        direction, state = adam.step(ARRAYS, h, state, slope + noise, theta, t)
        theta = theta - rate * direction
    last, total = (part.reshape(RUNS, -1).sum(axis=1) for part in (instance.objective.value([theta]), total))
    if x.is_passive:
        last = x.alpha * (np.sqrt(2 * x.L * abs(last)) - x.Lambda * x.b_q * x.P) ** 2 / (2 * x.Lambda)
    return last + total


def attack(choices, statement, seed):
    """A pair, or None if there is no certificate."""
    chosen = SimpleNamespace(**choices)
    instance, setting = problem(chosen, statement)
    if (certificate := certified(chosen, statement, setting)) is None:
        return None
    x, (statistic, criterion) = scales(certificate), statement.claim

    def limit(values):
        if not np.isfinite(values).all():
            return math.nan
        return lower_mean(values) if criterion == "expectation" else quantile(values, x.delta).low

    def above(floor, reached, top):
        return reached - floor, max(top - floor, 1e-6 * top)

    runs = ab.simulate(instance, T=chosen.T, optimiser=certificate.algorithm, runs=RUNS, seed=seed, workers=1)
    heights = runs.final_value if criterion == "expectation" else runs.max_value
    reached = {
        "bound": (limit(getattr(runs, statistic.measure)) ** statistic.power, x.S),
        "height": above(x.gap, limit(heights), x.F_max),
    }
    if chosen.T <= REPLAYED:
        reached["budget"] = above(x.start, limit(spent(certificate, instance, seed)), x.D)
    return Pair(choices, certificate, instance, reached)


def campaign(count=PAIRS, seed=0, longest=3e4, corners=CORNERS) -> Iterator[Pair]:
    """Routes take turns: on the corners, at random, and then near a target's closest pair so far."""
    rng, closest = random.Random(seed), {}
    unvisited = {statement: iter(corners) for statement in METHODS}
    for index, statement in zip(range(count), cycle(METHODS)):
        pair, leader = None, closest.get((statement, rng.choice(TARGETS)))
        while pair is None:
            choices = draw(rng, longest)
            if leader and index >= 0.35 * count:
                choices = varied(rng, leader.choices, choices)
            pair = attack(next(unvisited[statement], choices), statement, rng.getrandbits(32))
        for target in TARGETS:
            best = closest.setdefault((statement, target), pair)
            closest[statement, target] = max(best, pair, key=lambda each: each.closeness(target))
        yield pair


def report(pairs):
    def row(route, own):
        closest = (max(pair.closeness(target) for pair in own) for target in TARGETS)
        caught = (sum(pair.is_violated(divisor) for pair in own) for divisor in (1, 2, 4, 16))
        return (
            route,
            str(len(own)),
            *(f"{math.floor(1000 * x) / 1000:.3f}" for x in closest),
            *map(str, caught),
        )

    rows = [row(each.route, [p for p in pairs if p.certificate.statement == each]) for each in METHODS]
    kinds = {
        "d > 1": lambda pair: pair.instance.d > 1,
        "p > 0": lambda pair: pair.certificate.setting.p,
        "RMSprop": lambda pair: not pair.certificate.bias_correction,
        "a measured budget": lambda pair: "budget" in pair.reached,
        "noise that reacts to the momentum": lambda pair: pair.choices["sd"] and pair.choices["mode"] == 1,
        "intermittent noise": lambda pair: pair.choices["sd"] and pair.choices["duty"] < 1,
    }
    counts = ", ".join(f"{sum(bool(has(pair)) for pair in pairs)} with {kind}" for kind, has in kinds.items())
    return [
        Grid(("route", "pairs", *TARGETS, "violations", "caught at 1/2", "1/4", "1/16"), rows),
        Paragraph(f"Of {len(pairs)} pairs: {counts}."),
        *(Paragraph(f"VIOLATION: {p.certificate.to_json()} {p.choices}") for p in pairs if p.is_violated()),
    ]


if __name__ == "__main__":
    done = list(campaign(*map(int, sys.argv[1:3])))
    print(*text_lines(report(done)), sep="\n")
    sys.exit(any(pair.is_violated() for pair in done))
