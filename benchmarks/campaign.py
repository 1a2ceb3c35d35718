"""A seeded attack on the sharp bound and on SGD's: pairs of a certificate and a hard problem in its class.

Run ``python benchmarks/campaign.py [PAIRS [SEED]]``. docs/witnesses.md has the results.

A certificate is taken at the best stepsize, the largest, or a multiple of the best. The last 40% of the
pairs vary the closest setting met so far. A trap is searched for against the bound or against the height,
verified, and run 512 times afresh; its coordinates move as one. A third of the pairs, and all those in
expectation, have independent spikes in each coordinate instead, on a quadratic or on log cosh. Bold play
is a violation if it passes the height with probability above delta.
"""

import math
import random
import sys
from collections.abc import Iterator
from itertools import cycle, product
from typing import NamedTuple

import numpy as np
from bold_play import bold_height, least_budget
from scipy.special import bdtrc, stdtr

import adambounds as ab
from adambounds.arithmetic.rounding import round_down, round_up
from adambounds.document import Grid, Paragraph, text_lines
from adambounds.parameters import PARAMETERS
from adambounds.setting import Setting
from adambounds.simulation.witness.find import lower_limit
from adambounds.simulation.witness.forced import event_probability, forced_runs
from adambounds.simulation.witness.search import Search
from adambounds.simulation.witness.shapes import floats
from adambounds.simulation.witness.trap import Trap
from adambounds.theorems.checker import Check
from adambounds.theorems.request import Request
from adambounds.theorems.sharp import statement as sharp
from adambounds.theorems.sharp.certify import certify_largest

PAIRS = 780
RUNS = 512
FALSE_ALARM = 0.001  # for the whole campaign
ROUTES = (*sharp.ROUTES, "stopped", "mean")  # the last two are SGD's
TURNS = (*product(ROUTES[:-1], ("stationarity", "height")), *product(ROUTES, ["independent"]))
"""A route, and its attack: a trap against S or against the height, or independent noise against both."""
SCALED = ("L0", "C", "gap", "eps", "v_init", "stepsize")
PLAIN = {"p": 0, "A": 0, "B": 1, "rho2": 2, "d": 1, "beta1": 0, "least_budget": True}
"""Where the proof wastes least. One draw in four is moved here."""
BASE = {name: str(value) for name, value in Setting.preset("smooth", T=20_000).given().items()} | PLAIN
BASE |= {"objective": "x^2/2", "flatness": 1, "spikes": 2}
CORNERS = (
    BASE | {"v_init": "1e4", "stepsize": "60"},  # D is nearly all curvature
    BASE | {"eps": "1e4", "gap": "0.01", "stepsize": "0.001"},  # D - gap is nearly all martingale
    BASE | {"v_init": "0.3", "T": 30, "stepsize": "0.1"},  # one answer can move theta by nearly alpha_bar
    BASE | {"v_init": "1e4", "stepsize": "best"},  # the tilt is large
    BASE | {"v_init": "1e4", "p": 1, "stepsize": "best"},  # and curvature is charged at its average
)


class Pair(NamedTuple):
    """S and the largest f - f* of fresh runs, given an event of probability ``event``.

    Outside that event S is ``resting``. ``bold`` is the height that bold play reaches.
    """

    choices: dict
    check: Check
    problem: Trap | ab.Instance
    stationarity: np.ndarray
    height: np.ndarray
    event: float = 1.0
    resting: float = 0.0
    bold: float = 0.0

    @property
    def certificate(self):
        return self.check.certificate

    @property
    def in_expectation(self):
        return self.certificate.statement.claim.criterion == "expectation"

    @property
    def budget(self):
        """The certified bound on f - f*: D, or SGD's U."""
        return next((float(round_up(height, 15)) for height in self.check.heights.values()), math.inf)

    def p_value(self, bound_factor=1.0, budget_factor=1.0):
        """Of the certificate's claim. NaN is a failure.

        The factors falsify the bound, and the part of the budget that lies above the gap.
        """
        x, bound = floats(self.certificate.setting), float(self.certificate.S) * bound_factor
        if self.in_expectation:  # Student's test, which errs towards passing when S has a long right tail
            error = self.stationarity.std(ddof=1) / math.sqrt(RUNS) + 1e-12 * bound
            return float(np.nan_to_num(stdtr(RUNS - 1, (bound - self.stationarity.mean()) / error)))
        budget = x.gap + (self.budget - x.gap) * budget_factor
        if self.bold > budget:
            return 0.0
        failures = np.count_nonzero(~((self.stationarity <= bound) & (self.height <= budget)))
        allowed = (x.delta - (1 - self.event if self.resting > bound else 0)) / self.event
        return float(bdtrc(failures - 1, RUNS, min(allowed, 1))) if allowed > 0 else 0.0

    def closeness(self, statistic):
        """The share of the bound that is reached, or of the rise from the gap to the budget."""
        x = floats(self.certificate.setting)
        if statistic == "height":
            reached = max(float(lower_limit(self.height, x.delta, self.event)), self.bold)
            return (reached - x.gap) / max(self.budget - x.gap, 1e-5 * x.gap)
        if self.in_expectation:
            reached = self.stationarity.mean() - 3 * self.stationarity.std() / math.sqrt(RUNS)
        else:
            reached = lower_limit(self.stationarity, x.delta, self.event)
        return float(reached) / float(self.certificate.S)


def draw(rng, longest):
    """A class, the settings of Adam, and which stepsize to certify."""

    def spread(low, high):
        return f"{low * (high / low) ** rng.random():.3g}"

    def pick(*options):
        return rng.choice(options)

    return {
        "L0": spread(0.01, 100),
        "Lp": spread(0.01, 10),
        "p": pick(0, 0, 0.5, 1, 1.5, 1.9),
        "A": pick(0, 0, spread(0.01, 10)),
        "rho1": pick(0.5, 1, 1.5),
        "B": pick(1, 1, 1, 0, spread(1, 10)),
        "rho2": pick(2, 2, 2, 1, 1.9, 3),
        "C": spread(0.001, 100),
        "gap": pick(0, spread(1e-4, 1), spread(0.1, 1000), spread(0.1, 1000)),
        "d": pick(1, 1, 2, 10, 1000),
        "beta1": pick(0, 0.5, 0.9, 0.9, 0.99),
        "eps": pick("1e-8", "1e-8", spread(0.01, 1000)),
        "v_init": pick(1, spread(1e-8, 1), spread(1, 1e6), spread(1, 1e6)),
        "T": int(float(spread(10, longest))),
        "delta": pick(0.001, 0.01, 0.05, 0.05, 0.2, 0.5, 0.9),
        "least_budget": pick(False, True),  # whether an attack on D gets the least D, or the least S
        "stepsize": pick("best", "best", "largest", spread(0.001, 1), spread(1, 1e4)),  # times the best
        "objective": pick("x^2/2", "x^2/2", "log(cosh(x))"),  # these three shape the independent noise
        "flatness": pick(1, 1, spread(1, 1000)),
        "spikes": pick(2, 2, spread(1, 100), 1e12),  # in a run, over delta; the last is coin tossing
    }


def varied(rng, choices, fresh):
    """With a few choices scaled, or taken from ``fresh``."""
    changes = {name: fresh[name] for name in rng.sample(sorted(fresh), rng.randint(0, 2))}
    for name in rng.sample(SCALED, rng.randint(1, 3)):
        value = {"best": 1, "largest": 1000}.get(choices[name], choices[name])
        changes[name] = f"{float(value) * 10 ** rng.uniform(-1, 1):.3g}"
    return choices | changes


def certified(choices, route):
    """The accepted check at the chosen stepsize, or None if there is none within the range of floats."""
    setting = Setting(**{name: value for name, value in choices.items() if name in PARAMETERS})
    theorem, stepsize = "sharp" if route in sharp.ROUTES else "sgd", choices["stepsize"]
    if stepsize == "largest" and theorem == "sharp":
        found = certify_largest(setting, Request(digits=4, route=route))
    else:
        found = best = ab.bound(setting, theorem=theorem, route=route, digits=4)
        for multiple in {"best": [], "largest": [30, 10, 3, 1.5]}.get(stepsize, [stepsize]):
            if best.guaranteed:
                lr = round_down(best.certificate.lr * multiple, 4)
                if (found := ab.bound(setting, theorem=theorem, route=route, lr=lr)).guaranteed:
                    break
    check = found and found.check
    return check if check and 1e-30 < check.certificate.lr < 1e30 and check.certificate.S < 1e100 else None


def as_algorithm_1(certificate, accuracy):
    """The setting and the alpha_bar at which Algorithm 1, which the traps run, takes the certified steps.

    For SGD that is a huge eps: beside it, sqrt(v) is at most about ``accuracy``.
    """
    setting = certificate.setting
    if certificate.route in sharp.ROUTES:
        return setting, float(certificate.alpha_bar)
    x, G = floats(setting), float(certificate.G)
    second_moment = G**2 + x.A * (G**2 / x.L0) ** x.rho1 + x.B * G**x.rho2 + x.C
    eps = math.sqrt(second_moment / x.delta) / accuracy
    return setting.replace(beta1=0, eps=eps, v_init=second_moment), float(certificate.lr) * eps * math.sqrt(
        x.T
    )


def trapped(choices, route, statistic, seed):
    """A pair whose problem is a trap, searched for against ``statistic``. Its coordinates move as one."""
    if (check := certified(choices, route)) is None:
        return None
    if route in sharp.ROUTES and statistic == "height" and choices["least_budget"]:
        check = least_budget(check)
    setting, alpha_bar = as_algorithm_1(check.certificate, 1e-4)  # a trap's size grows with alpha_bar
    x, bold = floats(setting), bold_height(setting, alpha_bar) if statistic == "height" else 0.0
    search = Search(x, alpha_bar, 2.5e7 + 500 * x.T, 2 * seed, statistic, limit=int(x.T))
    trap = search.best_member(setting)
    setting, alpha_bar = as_algorithm_1(check.certificate, 1e-20)
    runs = forced_runs(trap, floats(setting), alpha_bar, RUNS, 2 * seed + 1)
    event, resting = event_probability(trap, int(x.T)), trap.copies * trap.start_slope**2 * (1 - 1 / x.T)
    return Pair(choices, check, trap, runs.stationarity, runs.height, event, resting, bold)


def independent(choices, route, seed):
    """A pair in which each of up to 32 coordinates has its own spikes, with an equal share of the variance.

    Both objectives have curvature at most 1, and lie below x^2/2.
    """
    choices = choices | {
        "B": 1,
        "rho2": 2,
        "d": min(int(choices["d"]), 32),
        "T": min(int(choices["T"]), 20_000),
    }
    choices["delta"] = max(float(choices["delta"]), 0.05)  # nothing forces the spikes, so they must be common
    if route == "mean":
        choices |= {"p": 0, "rho1": 1}
    if (check := certified(choices, route)) is None:
        return None
    x, safely = floats(check.certificate.setting), 1 - 1e-12
    curvature = safely * (x.L0 if x.p else x.L0 + x.Lp) / float(choices["flatness"])
    rate = min(1, -math.log1p(-x.delta) * float(choices["spikes"]) / (x.T * x.d))
    problem = ab.Instance(
        f"{curvature!r}*{choices['objective']}",
        f"spike:{safely * math.sqrt(x.C / (x.d * rate))!r}:{rate!r}",
        d=int(x.d),
        start=safely * math.sqrt(2 * x.gap / (curvature * x.d)),
    )
    runs = ab.simulate(
        problem, T=int(x.T), optimiser=check.certificate.algorithm, runs=RUNS, seed=seed % 2**32, workers=1
    )
    return Pair(choices, check, problem, runs.stationarity, runs.max_value)


def attack(choices, route, target, seed):
    """A pair, or None if there is no certificate."""
    if target == "independent":
        return independent(choices, route, seed)
    return trapped(choices, route, target, seed)


def campaign(count=PAIRS, seed=0, longest=3e4, corners=CORNERS) -> Iterator[Pair]:
    """Routes and targets take turns: on the corners, at random, and then near the closest setting so far."""
    rng, closest = random.Random(seed), {}
    unvisited = {turn: iter(corners) for turn in TURNS}
    for index, (route, target) in zip(range(count), cycle(TURNS)):
        pair, leader = None, closest.get((route, target))
        while pair is None:
            choices = draw(rng, longest) | (PLAIN if rng.random() < 0.25 else {})
            if target == "independent":
                choices["d"] = rng.choice([2, 4, 10, 32])
            if leader and index >= 0.6 * count:
                choices = varied(rng, leader.choices, choices)
            if target != "independent":
                choices = next(unvisited[route, target], choices)
            pair = attack(choices, route, target, rng.getrandbits(64))
        if leader is None or pair.closeness(target) > leader.closeness(target):
            closest[route, target] = pair
        yield pair


def violations(pairs, **factors):
    """The pairs whose test rejects, with Bonferroni's correction."""
    return [pair for pair in pairs if pair.p_value(**factors) < FALSE_ALARM / len(pairs)]


def report(pairs):
    def by_route(measure, among=pairs):
        return [str(measure([p for p in among if p.certificate.route == route])) for route in ROUTES]

    def closest(statistic, among):
        def largest(own):
            return f"{math.floor(1000 * max(p.closeness(statistic) for p in own)) / 1000:.3f}" if own else "-"

        return by_route(largest, among)

    separate = [pair for pair in pairs if not isinstance(pair.problem, Trap)]
    rows = {
        "pairs": by_route(len),
        "with independent noise": by_route(len, separate),
        "with a tilt": by_route(len, [pair for pair in pairs if pair.certificate.numbers.get("tilt")]),
        "violations": by_route(len, violations(pairs)),
        "least p-value": by_route(lambda own: f"{min(pair.p_value() for pair in own):.3g}"),
        "closest S / bound": closest("stationarity", pairs),
        "closest, with independent noise": closest("stationarity", separate),
        "closest (F - gap) / (D - gap)": closest("height", [p for p in pairs if not p.in_expectation]),
    }
    for name, factor in (("bound", "bound_factor"), ("(D - gap)", "budget_factor")):
        for divisor in (2, 4, 16):
            caught = violations(pairs, **{factor: 1 / divisor})
            rows[f"caught with {name} / {divisor}"] = by_route(len, caught)
    found = [
        Paragraph(f"VIOLATION: {pair.certificate.to_json()} {pair.problem}") for pair in violations(pairs)
    ]
    return [Grid(("", *ROUTES), [(name, *cells) for name, cells in rows.items()]), *found]


if __name__ == "__main__":
    done = list(campaign(*map(int, sys.argv[1:3])))
    print(*text_lines(report(done)), sep="\n")
    sys.exit(bool(violations(done)))
