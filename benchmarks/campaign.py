"""A seeded attack on the sharp bound: pairs of a certificate and a trap searched for against it.

Run ``python benchmarks/campaign.py [PAIRS [SEED]]``. docs/witnesses.md explains the report.
"""

import math
import random
import sys
from collections.abc import Iterator
from itertools import cycle, product
from typing import NamedTuple

import numpy as np
from bold_play import bold_height, least_budget
from scipy.special import bdtrc

from adambounds.arithmetic.rounding import round_down, round_up
from adambounds.document import Grid, Paragraph, text_lines
from adambounds.setting import PARAMETERS, Setting
from adambounds.simulation.witness.find import lower_limit
from adambounds.simulation.witness.forced import Sample, event_probability, forced_runs
from adambounds.simulation.witness.search import Search
from adambounds.simulation.witness.shapes import floats
from adambounds.simulation.witness.trap import Trap
from adambounds.theorems.request import ROUTES
from adambounds.theorems.sharp.certify import Certified, Question, certify, certify_largest

PAIRS = 2400
RUNS = 512
FALSE_ALARM = 0.001  # for the whole campaign
TARGETS = ("stationarity", "height")
SCALED = ("L0", "C", "gap", "eps", "v_init", "stepsize")
PLAIN = {"p": 0, "A": 0, "B": 1, "rho2": 2, "d": 1, "beta1": 0, "least_budget": True}
"""Where the proof wastes least. One draw in four is moved here."""
BASE = {name: str(value) for name, value in Setting.preset("smooth", T=20_000).given().items()} | PLAIN
CORNERS = (
    BASE | {"v_init": "1e4", "stepsize": "60"},  # D is nearly all curvature
    BASE | {"eps": "1e4", "gap": "0.01", "stepsize": "0.001"},  # D - gap is nearly all martingale
    BASE | {"v_init": "0.3", "T": 30, "stepsize": "0.1"},  # one answer can move theta by nearly alpha_bar
)


class Pair(NamedTuple):
    """``sample`` holds fresh runs, given the trap's spike. ``bold`` is the height that bold play reaches."""

    choices: dict
    found: Certified
    trap: Trap
    sample: Sample
    bold: float

    @property
    def setting(self):
        return self.found.certificate.setting

    @property
    def bound(self):
        return float(self.found.certificate.S)

    @property
    def budget(self):
        return float(round_up(self.found.check.height, 15))

    @property
    def event(self):
        return event_probability(self.trap, int(self.setting.T))

    def p_value(self, bound_factor=1.0, budget_factor=1.0):
        """Of the claim that S > bound or max F(z_t) > D has probability at most delta. NaN is a failure.

        The factors falsify the bound, and the part of D that lies above the gap.
        """
        x, bound = floats(self.setting), self.bound * bound_factor
        budget = x.gap + (self.budget - x.gap) * budget_factor
        if self.bold > budget:
            return 0.0
        failures = np.count_nonzero(~((self.sample.stationarity <= bound) & (self.sample.height <= budget)))
        resting = self.trap.copies * self.trap.start_slope**2 * (1 - 1 / x.T)  # S if no spike comes
        allowed = (x.delta - (1 - self.event) * (resting > bound)) / self.event
        return float(bdtrc(failures - 1, RUNS, min(allowed, 1))) if allowed > 0 else 0.0

    def reached(self, statistic):
        """A lower confidence limit for the (1 - delta)-quantile."""
        low = float(lower_limit(getattr(self.sample, statistic), float(self.setting.delta), self.event))
        return max(low, self.bold) if statistic == "height" else low

    def closeness(self, statistic):
        """The share of the bound that is reached, or of the rise from the gap to D."""
        if statistic == "stationarity":
            return self.reached(statistic) / self.bound
        gap = float(self.setting.gap)
        return (self.reached(statistic) - gap) / max(self.budget - gap, 1e-5 * gap)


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
    }


def varied(rng, choices, fresh):
    """With a few choices scaled, or taken from ``fresh``."""
    changes = {name: fresh[name] for name in rng.sample(sorted(fresh), rng.randint(0, 2))}
    for name in rng.sample(SCALED, rng.randint(1, 3)):
        value = {"best": 1, "largest": 1000}.get(choices[name], choices[name])
        changes[name] = f"{float(value) * 10 ** rng.uniform(-1, 1):.3g}"
    return choices | changes


def certified(choices, route):
    parameters = {name: value for name, value in choices.items() if name in PARAMETERS}
    question, stepsize = Question(Setting(**parameters), routes=(route,)), choices["stepsize"]
    if stepsize == "largest":
        return certify_largest(question)
    best = certify(question)
    if stepsize == "best" or best is None:
        return best
    return certify(question._replace(alpha_bar=round_down(best.certificate.alpha_bar * stepsize, 4)))


def attack(choices, route, statistic, seed):
    """A pair, or None if there is no certificate or it is beyond the range of floats."""
    found = certified(choices, route)
    if found is None or not (1e-30 < found.certificate.alpha_bar < 1e30 and found.certificate.S < 1e100):
        return None
    setting, alpha_bar = found.certificate.setting, float(found.certificate.alpha_bar)
    x, bold = floats(setting), 0.0
    if statistic == "height":
        bold = bold_height(setting, alpha_bar)
        found = least_budget(found) if choices["least_budget"] else found
    search = Search(x, alpha_bar, 2.5e7 + 500 * x.T, 2 * seed, statistic, limit=int(x.T))
    trap = next(trap for trap in search.traps() if not trap.unproved(setting))
    return Pair(choices, found, trap, forced_runs(trap, x, alpha_bar, RUNS, 2 * seed + 1), bold)


def campaign(count=PAIRS, seed=0, longest=1e5) -> Iterator[Pair]:
    """Routes and targets take turns: on the corners, at random, and then near the closest setting so far."""
    rng, closest, turns = random.Random(seed), {}, list(product(ROUTES, TARGETS))
    corners = {turn: iter(CORNERS) for turn in turns}
    for index, (route, statistic) in zip(range(count), cycle(turns)):
        pair, leader = None, closest.get((route, statistic))
        while pair is None:
            choices = draw(rng, longest) | (PLAIN if rng.random() < 0.25 else {})
            if leader and index >= 0.6 * count:
                choices = varied(rng, leader.choices, choices)
            choices = next(corners[route, statistic], choices)
            pair = attack(choices, route, statistic, rng.getrandbits(64))
        if leader is None or pair.closeness(statistic) > leader.closeness(statistic):
            closest[route, statistic] = pair
        yield pair


def violations(pairs, **factors):
    """The pairs whose binomial test rejects, with Bonferroni's correction."""
    return [pair for pair in pairs if pair.p_value(**factors) < FALSE_ALARM / len(pairs)]


def report(pairs):
    def down(value):
        return f"{math.floor(1000 * value) / 1000:.3f}"

    def by_route(measure, among=pairs):
        return [str(measure([p for p in among if p.found.certificate.route == route])) for route in ROUTES]

    def largest(measure):
        return by_route(lambda own: down(max(map(measure, own))))

    rows = {
        "pairs": by_route(len),
        "at the largest stepsize": by_route(len, [p for p in pairs if p.choices["stepsize"] == "largest"]),
        "violations": by_route(len, violations(pairs)),
        "least p-value": by_route(lambda own: f"{min(pair.p_value() for pair in own):.3g}"),
        "closest S / bound": largest(lambda pair: pair.closeness("stationarity")),
        "closest (F - gap) / (D - gap)": largest(lambda pair: pair.closeness("height")),
    }
    for name, factor in (("bound", "bound_factor"), ("(D - gap)", "budget_factor")):
        for divisor in (2, 4, 16):
            caught = violations(pairs, **{factor: 1 / divisor})
            rows[f"caught with {name} / {divisor}"] = by_route(len, caught)
    found = [
        Paragraph(f"VIOLATION: {pair.found.certificate.to_json()} {pair.trap}") for pair in violations(pairs)
    ]
    return [Grid(("", *ROUTES), [(name, *cells) for name, cells in rows.items()]), *found]


if __name__ == "__main__":
    done = list(campaign(*map(int, sys.argv[1:3])))
    print(*text_lines(report(done)), sep="\n")
    sys.exit(bool(violations(done)))
