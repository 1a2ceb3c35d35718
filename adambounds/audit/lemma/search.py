"""Attacking a lemma on ever longer runs, each search starting from the best inputs of the last."""

import math
import zlib
from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import numpy as np
import sympy as sp

from adambounds.audit.check import UNDEFINED, Options, Outcome, Status, confirm, scores
from adambounds.audit.language import Relation
from adambounds.audit.lemma.counterexample import CLEAR, has_value, simplest, violation, witness
from adambounds.audit.lemma.hypotheses import COUNTS
from adambounds.audit.lemma.proof import proves
from adambounds.audit.lemma.reading import Inputs, Lemma
from adambounds.audit.lemma.sampling import SHORT, Sampler, limits
from adambounds.audit.numbers import FLOATS, Array
from adambounds.audit.scope import COORDINATE, STEP, Scope
from adambounds.audit.search import ISLANDS, climb, sample
from adambounds.audit.typeset import typeset
from adambounds.errors import refuse

_BUDGETS = {
    SHORT: (384, 32, 30),
    40: (256, 32, 20),
    300: (64, 16, 10),
    3000: (12, 4, 6),
    20_000: (4, 2, 2),
    math.inf: (3, 1, 1),
}
"""By the most steps to which each applies: an island's first sample, its brood, and its generations."""

_GROUPS = {1: (1, 2, 3, 16), 2: (2, 4), SHORT: (1, 3)}  # by the number of steps
_FALSE_ALARMS = 3  # ball arithmetic is slow on a long run, so each search may call on it only so often


def _numeric_range(lemma: Lemma, name: str) -> tuple[float, float]:
    """Of a whole number, from those of its bounds that are numbers."""
    entry = lemma.inputs[name]
    known = replace(entry, bounds=[x for x in entry.bounds if x.formula.is_number])
    low, high = limits(known, Scope(FLOATS, {}, {}, {}))
    return low.item(), high.item()


def _samplers(lemma: Lemma) -> list[Sampler]:
    """From the smallest run. A few groups of equal coordinates stand for any dimension."""
    lengths = [1]
    if STEP in lemma.axes:
        least, most = (T - 1 for T in _numeric_range(lemma, "T"))
        if lemma.is_whole_run and least > lemma.steps:
            raise refuse("steps", lemma.steps, f"must be at least T - 1 = {least:g}, since final is used")
        longest = int(max(1, min(most, lemma.steps)))
        shortest = int(least) if lemma.is_whole_run else 1
        usual = (1, 2, SHORT, 40, 300, 3000, 20_000, 10**5, longest)
        lengths = sorted({min(max(n, shortest), longest) for n in usual})
    widest = _numeric_range(lemma, "d")[1] if COORDINATE in lemma.axes else 1
    sizes = dict.fromkeys((n, int(max(1, min(k, widest)))) for n in lengths for k in _GROUPS.get(n, (1, 2)))
    return [Sampler(lemma, n, k) for n, k in sizes if k == 1 or n <= max(300, lengths[0])]


def _last_balance(link: Relation, scope: Scope) -> Array:
    """How near the last step is to a violation, against the size of all the terms: 1 at equality.

    The ratio gives no direction where a side is 0, or where the first step is always tight.
    """
    terms = [scope.value(term).value for side in (link.left, link.right) for term in sp.Add.make_args(side)]
    excess = scope.value(link.left).value - scope.value(link.right).value
    balance = np.atleast_3d(excess / sum(map(np.abs, terms)) * np.ones((1, 1, 1)))[-1]
    return 1 + np.minimum(0, np.nan_to_num(np.fmax.reduce(balance), nan=-1))


class _Search:
    """One inequality's search, and what it has seen so far."""

    def __init__(self, lemma: Lemma, link: Relation, options: Options) -> None:
        self.lemma, self.link, self.effort = lemma, link, options.effort
        self.rng = np.random.default_rng([options.seed, zlib.crc32(link.text.encode())])
        self.evaluations = self.steps = 0
        self.champions: dict[int, Array] = {}
        """By the number of groups: the best genes of the last long run."""
        self.best: dict[int, tuple[float, Inputs]] = {}
        """By the number of steps: the best admissible input that is no counterexample, and its score."""
        self.is_confirmed = False
        """Whether ball arithmetic has seen the hypotheses and the inequality hold at some input."""
        self.outside: Inputs | None = None
        """An admissible input at which the lemma takes a root or the logarithm of a negative number."""

    def counterexample(self, sampler: Sampler) -> Inputs | None:
        self.steps = sampler.steps
        is_decided = self.steps > (40 if self.is_confirmed else 3000)
        for score, inputs in self._candidates(sampler):
            if score > CLEAR:
                if (simple := simplest(self.lemma, self.link, inputs)) is not None:
                    return simple
                score = UNDEFINED  # a false alarm, at an input that is admissible all the same
            if score > self.best.get(self.steps, (UNDEFINED - 1,))[0]:
                self.best[self.steps] = score, inputs
            if not is_decided:  # balls can see a violation that is below the resolution of floats
                status = confirm(self.link, self.lemma.at(inputs), inputs).status
                simple = simplest(self.lemma, self.link, inputs) if status == Status.REFUTED else None
                if simple is not None:
                    return simple
                is_decided = status == Status.UNREFUTED
                self.is_confirmed |= is_decided
        if self.outside is None and self.steps <= 40:
            self.outside = self._outside_domain(sampler)
        return None

    def _score(self, sampler: Sampler, link: Relation, by_balance: bool, genes: Array) -> Array:
        def batch(genes: Array) -> Array:
            inputs = sampler.decode(genes)
            domain = self.lemma.at(inputs)
            found = scores(link, domain, scope := domain.scope(FLOATS, inputs))
            if by_balance and not link.is_identity:
                found = np.where((found > UNDEFINED) & (found <= 1), _last_balance(link, scope), found)
            return np.broadcast_to(found, genes.shape[1:])

        self.evaluations += (count := genes.shape[1])
        width = 1 if sampler.steps > 5000 else 40_000 // (sampler.steps * sampler.groups)  # to stay in cache
        return np.concatenate([batch(genes[:, start : start + width]) for start in range(0, count, width)])

    def _first_sample(self, sampler: Sampler, each: int) -> Array:
        genes = sample(sampler.blocks, ISLANDS * each, self.rng)
        genes[:, ::2] = self.rng.random(genes[:, ::2].shape)
        if sampler.steps > SHORT and (known := self.champions.get(sampler.groups)) is not None:
            genes[:, ::each] = known
        return genes

    def _candidates(self, sampler: Sampler) -> Iterator[tuple[float, Inputs]]:
        """Each new record above 1 as it appears, and at the end the islands' best admissible inputs."""
        steps, finalists = sampler.steps, []
        if not sampler.blocks:
            yield self._score(sampler, self.link, False, np.empty((0, 1)))[0], {}
            return
        each, brood, rounds = next(budget for most, budget in _BUDGETS.items() if steps <= most)
        generations = 1 + math.ceil(rounds * self.effort * (1 if self.lemma.axes else 4))
        if steps > 300 and self._rise():  # follow the growth: the best inputs move as the run lengthens
            generations *= 4
        for by_balance in (False, True) if steps <= 300 else (False,):
            score = partial(self._score, sampler, self.link, by_balance)
            first = self._first_sample(sampler, max(2, math.ceil(each * min(1, self.effort))))
            record, alarms = CLEAR, 0
            for genes, found in climb(score, sampler.blocks, first, self.rng, generations, brood):
                if found.max() > record and alarms < _FALSE_ALARMS:
                    record, alarms = found.max(), alarms + 1
                    yield record, sampler.decode(genes[:, [found.argmax()]])
            finalists.append(genes)
        if len(finalists) > 1:
            found = self._score(sampler, self.link, False, genes := np.concatenate(finalists, 1))
        order = np.argsort(-found, kind="stable")
        if steps > SHORT:
            self.champions[sampler.groups] = genes[:, order[:ISLANDS]]
        for index in order[found[order] >= UNDEFINED]:
            yield found[index], sampler.decode(genes[:, [index]])

    def _outside_domain(self, sampler: Sampler) -> Inputs | None:
        for needed in dict.fromkeys(map(has_value, self.lemma.roots)) if sampler.blocks else ():
            genes = self._first_sample(sampler, 100)
            if (found := self._score(sampler, needed, False, genes)).max() > 1:
                inputs = sampler.decode(genes[:, [found.argmax()]])
                if confirm(self.link, self.lemma.at(inputs), inputs).status == Status.UNDECIDED:
                    return simplest(replace(self.lemma, roots=[]), needed, inputs)
        return None

    def extent(self) -> str:
        far, inputs = self.lemma.decades, self.lemma.inputs
        parts = [f"runs of up to {self.steps:,} steps"] if STEP in self.lemma.axes else []
        for name in [name for name in COUNTS if name in inputs and inputs[name].is_whole]:
            if all(x.is_lower for x in inputs[name].bounds) and not (name == "T" and self.lemma.is_whole_run):
                parts.append(f"{name} up to at least 1e{far}")
        if any(name not in COUNTS or not entry.is_whole for name, entry in inputs.items()):
            parts.append(f"numbers up to at least 1e{far} in size, and within 1e-{far} of 0 or a bound")
        return "; ".join(parts)

    def _rise(self) -> tuple[float, float] | None:
        """The best ratio without and with the two longest runs so far, if they raised it."""
        found = [score for score, _ in self.best.values()]
        before, after = max(found[:-2], default=math.inf), max(found, default=0)
        return (before, after) if 0 < 1.02 * before < after else None

    def growth(self) -> str:
        if (rise := self._rise()) is None:
            return ""
        return f"left/right is still rising with the run, from {rise[0]:.3g} to {rise[1]:.3g}: try more steps"


def attack(lemma: Lemma, link: Relation, options: Options) -> Outcome:
    """Refute the link, or else prove it, or else say how near it came to failing."""
    search = _Search(lemma, link, options)
    sequences = [*lemma.along(STEP), "t"] if STEP in lemma.axes else []
    latex = typeset(lemma.domain, link.text, sequences, lemma.along(COORDINATE))

    def outcome(status: Status, ratio: float | None, inputs: Inputs, note: str = "") -> Outcome:
        searched = "" if status in (Status.PROVED, Status.REFUTED) else search.extent()
        about, shown = lemma.domain.about or "any real numbers", witness(lemma, inputs)
        return Outcome(link.text, about, status, ratio, shown, search.evaluations, searched, note, latex)

    with np.errstate(all="ignore"):
        for sampler in _samplers(lemma):
            if (inputs := search.counterexample(sampler)) is not None:
                ratio, note = violation(lemma, link, inputs)
                return outcome(Status.REFUTED, ratio, inputs, note)
        if not search.best:
            where = " at every step; to choose steps, bound t itself" if STEP in lemma.axes else ""
            return outcome(Status.UNDECIDED, None, {}, "no input was found that meets the hypotheses" + where)
        if search.outside is not None:
            note = "a side takes a root or logarithm of a negative number here: a hypothesis is missing"
            return outcome(Status.UNDECIDED, None, search.outside, note)
        score, inputs = max(search.best.values(), key=lambda entry: round(entry[0], 9))
        if not search.is_confirmed:
            note = "at the best inputs a side is undefined, or the hypotheses cannot be confirmed"
            return outcome(Status.UNDECIDED, None, inputs, note)
        ratio = min(1.0, float(score)) if score > 0 and not link.is_identity else None
        if not lemma.axes and proves(lemma, link):
            counts = "".join(f", and {x} is whole" for x, entry in lemma.inputs.items() if entry.is_whole)
            return outcome(Status.PROVED, ratio, inputs, f"wherever both sides are defined{counts}")
        return outcome(Status.UNREFUTED, ratio, inputs, "" if link.is_identity else search.growth())
