"""The answer of ``check``: a verdict on each hypothesis, what is assumed, and what is then guaranteed."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import groupby
from typing import Any

import numpy as np

from adambounds.algorithms.adam import Adam
from adambounds.algorithms.base import Algorithm
from adambounds.arithmetic.exact import Exact
from adambounds.caching import cached_property
from adambounds.document import Block, Documented, Grid, Paragraph
from adambounds.errors import InputError
from adambounds.optimisers.candidate import Candidate
from adambounds.optimisers.precision import hyperparameter_objection
from adambounds.setting import Setting
from adambounds.theorems.claims import Hypothesis
from adambounds.theorems.request import read_request
from adambounds.theorems.result import Result
from adambounds.theorems.theorem import Theorem
from adambounds.theorems.wording import bound_text, comparable
from adambounds.version import __version__

RESHUFFLING = (
    "in a pass through the data no row comes twice, so a batch's gradient is biased given the earlier ones, "
    "and no theorem here allows that"
)
_ADAMW = (
    "AdamW can have no bound in these constants. Started without noise at the minimiser a of "
    "(theta - a)^2/2, its first step is the decay alone, which leaves a gradient of lr * weight_decay * |a|, "
    "and the constants do not limit a. Adam's own weight_decay is covered, as the problem's ridge."
)
_CLIPPING = (
    "Clipping biases the gradient, and can reverse it: samples of 11 one time in ten, and -1 otherwise, have "
    "the mean 0.2, but -0.8 once clipped at 1. A limit that no sampled gradient can reach changes nothing."
)
_ONLY_SETTINGS = (
    "These suggestions change only the settings in the table. Their bounds apply once every other "
    "hypothesis above holds too."
)
_MEANINGS = {
    "not covered": ": no theorem here applies to this optimiser",
    "undecided": ": no hypothesis fails, but not all could be checked",
}
_OFF = {"clip": "none", "schedule": "constant"}


@dataclass(frozen=True, repr=False, eq=False)
class Coverage(Documented):
    """Only if all ``verdicts`` hold, and the run is as ``assumed``, is ``result`` a guarantee for it."""

    candidate: Candidate
    setting: Setting | None
    criterion: str | None
    verdicts: tuple[Hypothesis, ...]
    unseen: dict[str, str]
    """What could not be inspected, by subject."""
    answers: tuple[Result, ...]
    """For the algorithm alone, whatever else is wrong: the best result for each claim, bound or none."""
    needed_decay: Exact | None
    """The weight decay that ``nearest`` and ``best`` need: the ridge, if the loss leaves it out."""

    @property
    def algorithm(self) -> Algorithm:
        return self.candidate.algorithm

    @property
    def assumed(self) -> tuple[str, ...]:
        return tuple(filter(None, self.unseen.values()))

    @property
    def covered(self) -> bool:
        return all(verdict.status == "holds" for verdict in self.verdicts)

    @property
    def results(self) -> tuple[Result, ...]:
        """The best guarantee for each statistic and criterion that has one."""
        return tuple(result for result in self.answers if result.guaranteed and self.covered)

    @property
    def result(self) -> Result | None:
        """The first of ``results`` that is not vacuous, or else the first."""
        return _first_useful(self.results)

    @property
    def vacuous(self) -> bool | None:
        return self.result.vacuous if self.result else None

    @property
    def status(self) -> str:
        if self.covered:
            condition = ", if the fitted constants hold" if self._bound_word == "estimate" else ""
            return ("covered but vacuous" if self.vacuous else "covered") + condition
        return "not covered" if any(verdict.status == "fails" for verdict in self.verdicts) else "undecided"

    @cached_property
    def nearest(self) -> Result | None:
        """The covered settings with the fewest changes: v_init gives way before lr does."""
        if own := _first_useful(result for result in self.answers if result.guaranteed):
            return own
        return _first_useful(self._search(self.criterion, [(), ("v_init",)])) or self._tuned

    @cached_property
    def best(self) -> Result | None:
        """The covered settings with the least bound, when lr and v_init are tuned."""
        tuned, nearest = self._tuned, self.nearest
        if tuned and nearest and len(comparable([tuned, nearest])) == 1:  # tuning stops short of the optimum
            return min(tuned, nearest, key=lambda result: result.printed_bound)
        return tuned or nearest

    @cached_property
    def _tuned(self) -> Result | None:
        """The momentum gives way only if it must, and the family if its bound is not half the start's."""
        criterion = self.result.claim.criterion if self.result and not self.vacuous else self.criterion
        passed_over = []
        for result in self._search(criterion, [("lr", "v_init"), ("lr", "v_init", "beta1")]):
            if result.printed_bound * 2 < result.setting.steepest_start**2:
                return result
            passed_over.append(result)
        return _first_useful(passed_over)

    def _search(self, criterion: str | None, tunings: list[tuple[str, ...]]) -> Iterator[Result]:
        """For each family of algorithms, closest first: its least bound under the first tuning with one."""
        for _, members in groupby(self.candidate.closest_theorems(), lambda theorem: theorem.identity.family):
            theorems = list(members)
            for tune in tunings:
                asked = (self._ask(theorem, criterion, tune) for theorem in theorems)
                if found := [result for result in asked if result and result.guaranteed]:
                    alike = [result for result in found if result.claim == found[-1].claim]
                    yield min(alike, key=lambda result: result.printed_bound)
                    break

    def _ask(self, theorem: Theorem, criterion: str | None, tune: tuple[str, ...]) -> Result | None:
        if self.setting is None:
            return None
        try:
            setting, options = theorem.identity.family.question(self.algorithm, self.setting)
        except InputError:  # the family has no member with these hyperparameters, so some must be tuned
            if not set(tune) & set(theorem.tunable):
                return None
            setting, options = self.setting, {"lr": self.algorithm.lr}
        if "lr" in tune:
            options = options | {"lr": None}
        return theorem.ask(setting, read_request(criterion, tune=tune, **options))

    def _columns(self) -> dict[str, tuple[dict[str, str], Result | None]]:
        """By title, the hyperparameters as text and the result that they have."""
        yours = _words(self.algorithm) | dict.fromkeys(self.candidate.zeros, "0")
        ridge = {"weight_decay": str(self.needed_decay)} if self.needed_decay else {}
        if self.candidate.decay or (ridge and "weight_decay" not in yours):
            yours["weight_decay"] = str(self.candidate.decay)
        columns = {"yours": (yours, self.result)}
        for title, result in {"nearest covered": self.nearest, "best covered": self.best}.items():
            if result and result.algorithm:
                printed = {"lr": str(result.text("alpha"))}
                columns[title] = _words(result.algorithm) | printed | ridge, result
        return columns

    def as_dict(self) -> dict[str, Any]:
        def column(words: dict[str, str], result: Result | None) -> dict[str, Any]:
            bound, claim = (result.text("bound"), str(result.claim)) if result else ("-", None)
            return {**words, "bound": bound, "vacuous": result and result.vacuous, "claim": claim}

        return {
            "version": __version__,
            "inputs": self.setting and {**self.setting.as_dict(), "source": self.setting.source},
            "steps": str(self.candidate.steps),
            "covered": self.covered,
            "status": self.status,
            "vacuous": self.vacuous,
            "hypotheses": [verdict._asdict() for verdict in self.verdicts],
            "assumed": list(self.assumed),
            "guarantees": [{"theorem": result.theorem, **result.fields()} for result in self.results],
            "settings": {title: column(*parts) for title, parts in self._columns().items()},
            "label": self.nearest and self.nearest.label,
        }

    def blocks(self) -> list[Block]:
        meaning = ": the start already meets the bound" if self.vacuous else _MEANINGS.get(self.status, "")
        headline = Paragraph(f"{self.status.capitalize()}{meaning}.")
        blocks: list[Block] = [headline, Grid(("hypothesis", "status", "why"), self.verdicts)]
        if isinstance(self.algorithm, Adam) and self.algorithm.decoupled:
            blocks.append(Paragraph(_ADAMW))
        if self.algorithm.clip and not self.covered:
            blocks.append(Paragraph(_CLIPPING))
        if self.covered:
            blocks.append(self._guarantees())
        lead = "This assumes" if self.covered else "A guarantee would also assume"
        blocks.append(Paragraph(f"{lead} what cannot be inspected: {'; '.join(self.assumed)}."))
        return blocks + self._settings_blocks()

    @property
    def _bound_word(self) -> str:
        return "estimate" if self.setting and self.setting.source == "fitted" else "bound"

    def _guarantees(self) -> Grid:
        """Each bound and, for a criterion that has none, why."""
        rows = [(r.claim.criterion, r.claim.statistic.words, bound_text(r)) for r in self.results]
        for criterion in dict.fromkeys(result.claim.criterion for result in self.answers):
            answers = [result for result in self.answers if result.claim.criterion == criterion]
            if not any(result.guaranteed for result in answers):
                rows.append((criterion, "-", f"none: {'; '.join(dict.fromkeys(r.reason for r in answers))}"))
        return Grid(("in", "statistic", self._bound_word), rows, keys=2)

    def _settings_blocks(self) -> list[Block]:
        columns = self._columns()
        cells = [
            words | {self._bound_word: bound_text(result) if result else "-"}
            for words, result in columns.values()
        ]
        rows = [(name, *(column.get(name, "-") for column in cells)) for name in cells[0]]
        blocks: list[Block] = [Grid(("", *columns), rows)]
        if len(columns) > 1 and not self.covered:
            blocks.append(Paragraph(_ONLY_SETTINGS))
        for result in dict.fromkeys(result for _, result in columns.values() if result):
            names = [title for title, (_, own) in columns.items() if own == result]
            claim = f"over T = {result.T} iterates, {result.claim.inequality(result.setting.delta)}"
            text = f"{' and '.join(names).capitalize()}: {claim}. {result.verdict()}"
            if result.algorithm and hyperparameter_objection(np.finfo(np.float32), result.algorithm):
                text += " These settings cannot be run in float32."
            blocks.append(Paragraph(text))
        return blocks

    def __repr__(self) -> str:
        if self.covered:
            return f"<{self.status}: {self.result!r}; assuming that {'; '.join(self.assumed)}>"
        unmet = [f"{v.hypothesis} ({v.status})" for v in self.verdicts if v.status != "holds"]
        return f"<not covered: {', '.join(unmet)}>"


def _first_useful(results: Iterable[Result]) -> Result | None:
    """The first that is not vacuous, or else the first."""
    first = None
    for result in results:
        if not result.vacuous:
            return result
        first = first or result
    return first


def _words(algorithm: Algorithm) -> dict[str, str]:
    """Its hyperparameters, as a table shows them and as flags take them."""
    words = {}
    for name, value in algorithm.as_dict().items():
        if isinstance(value, bool):
            words[name] = "yes" if value else "no"
        elif name == "kappa" and isinstance(algorithm, Adam):
            words["beta2"] = str(algorithm.beta2)
        elif name == "name":
            words["algorithm"] = value
        elif value is None:
            words[name] = _OFF.get(name, "-")
        else:
            words[name] = str(algorithm.schedule if name == "schedule" else value)
    return words
