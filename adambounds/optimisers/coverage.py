"""The answer of ``check``: a verdict on each hypothesis, what is assumed, and what is then guaranteed."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import groupby
from typing import Any, NamedTuple

from adambounds.algorithms.adam import Adam
from adambounds.algorithms.base import Algorithm
from adambounds.arithmetic.exact import Exact, exact
from adambounds.caching import cached_property
from adambounds.document import Block, Documented, Grid, Paragraph
from adambounds.errors import InputError
from adambounds.optimisers.candidate import Candidate
from adambounds.optimisers.precision import coarse_formats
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
_UNRANKED = "Bounds in different rows are about different things, so their sizes cannot be compared."
_MEANINGS = {
    "not covered": ": no theorem here applies to this optimiser",
    "undecided": ": no hypothesis fails, but not all could be checked",
}
_OFF = {"clip": "none", "schedule": "constant"}


class _Column(NamedTuple):
    """Hyperparameters as text, and the bound for exactly those."""

    words: dict[str, str]
    result: Result | None
    bound: str | None

    def cells(self, bound_word: str) -> dict[str, str]:
        if self.result is None:
            return self.words
        row = f"{bound_word} for {self.result.claim.statistic.words}, in {_sense(self.result)}"
        return self.words | {row: f"{self.bound}, vacuous" if self.result.vacuous else str(self.bound)}

    def as_dict(self) -> dict[str, Any]:
        if (result := self.result) is None:
            return {**self.words, "bound": "-", "vacuous": None, "claim": None, "label": None}
        claim = f"{result.claim.statistic.words}, in {_sense(result)}"
        about = {"vacuous": result.vacuous, "claim": claim, "label": result.label}
        return {**self.words, "bound": self.bound, **about}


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
    knows_schedule: bool = True
    """Whether the rates could be read. If not, ``algorithm`` has a constant lr in their place."""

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

    def _columns(self) -> dict[str, _Column]:
        yours = _words(self.algorithm) | dict.fromkeys(self.candidate.zeros, "0")
        decay = {}
        if self.candidate.decay or self.needed_decay:
            yours["weight_decay"] = str(self.candidate.decay or yours.get("weight_decay", "0"))
            decay["weight_decay"] = str(self.needed_decay or 0)
        if not self.knows_schedule:
            yours["schedule"] = "unknown"
        bound = self.result.text("bound") if self.result else None
        columns = {"yours": _Column(yours | {"T": str(exact(self.candidate.T))}, self.result, bound)}
        for title, result in {"nearest covered": self.nearest, "best covered": self.best}.items():
            if result and result.algorithm:
                words, bound = _words(result.algorithm) | decay | {"T": str(result.T)}, result.text("bound")
                if result.request.lr is None:  # a tuned lr is shown rounded, and the bound must be for that
                    words["lr"], bound = str(result.text("lr")), result.at_printed_stepsize()
                columns[title] = _Column(words, result, bound)
        return columns

    def as_dict(self) -> dict[str, Any]:
        columns = self._columns()

        def inputs(setting: Setting) -> dict[str, Any]:
            """The optimiser's beta1, eps and v_init stand in place of the setting's, which it never had."""
            own = {name: columns["yours"].words.get(name) for name in ("beta1", "eps", "v_init", "T")}
            return setting.as_dict() | own | {"source": setting.source}

        return {
            "version": __version__,
            "inputs": self.setting and inputs(self.result.setting if self.result else self.setting),
            "steps": str(self.candidate.steps),
            "covered": self.covered,
            "status": self.status,
            "vacuous": self.vacuous,
            "hypotheses": [verdict._asdict() for verdict in self.verdicts],
            "assumed": list(self.assumed),
            "guarantees": [
                {"theorem": result.theorem, "inputs": inputs(result.setting), **result.fields()}
                for result in self.results
            ],
            "settings": {title: column.as_dict() for title, column in columns.items()},
            "label": self.nearest and self.nearest.label,
        }

    def blocks(self) -> list[Block]:
        meaning = ": the start already meets the bound" if self.vacuous else _MEANINGS.get(self.status, "")
        if self.criterion and self.status == "not covered":
            meaning += f", in {self.criterion}"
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
        rows = [(_sense(r), r.claim.statistic.words, bound_text(r), r.label) for r in self.results]
        for criterion in dict.fromkeys(result.claim.criterion for result in self.answers):
            answers = [result for result in self.answers if result.claim.criterion == criterion]
            if not any(result.guaranteed for result in answers):
                rows.append((criterion, "-", "none", "; ".join(dict.fromkeys(r.reason for r in answers))))
        return Grid(("in", "statistic", self._bound_word, "why"), rows, keys=2)

    def _settings_blocks(self) -> list[Block]:
        """Each statistic and criterion has a row of its own."""
        columns = self._columns()
        cells = [column.cells(self._bound_word) for column in columns.values()]
        names = dict.fromkeys(name for column in cells for name in column)
        rows = [(name, *(column.get(name, "-") for column in cells)) for name in names]
        blocks: list[Block] = [Grid(("", *columns), rows)]
        if len({column.result.claim for column in columns.values() if column.result}) > 1:
            blocks.append(Paragraph(_UNRANKED))
        if len(columns) > 1 and not self.covered:
            blocks.append(Paragraph(_ONLY_SETTINGS))
        for result in dict.fromkeys(column.result for column in columns.values() if column.result):
            titles = [title for title, column in columns.items() if column.result == result]
            claim = f"over T = {result.T} iterates, {result.claim.inequality(result.setting.delta)}"
            text = f"{' and '.join(titles).capitalize()}: {claim}. {result.verdict()}"
            if too_coarse := coarse_formats(result):
                text += f" These settings cannot be run in {' or '.join(too_coarse)}."
            blocks.append(Paragraph(text))
        return blocks

    def __repr__(self) -> str:
        if result := self.result:
            run = f"{self.algorithm!r} over T = {result.T} iterates, in {_sense(result)}"
            return f"<{self.status}: {run}: {result!r}; assuming that {'; '.join(self.assumed)}>"
        unmet = [f"{v.hypothesis} ({v.status})" for v in self.verdicts if v.status != "holds"]
        return f"<{self.status}: {', '.join(unmet)}>"


def _first_useful(results: Iterable[Result]) -> Result | None:
    """The first that is not vacuous, or else the first."""
    first = None
    for result in results:
        if not result.vacuous:
            return result
        first = first or result
    return first


def _sense(result: Result) -> str:
    criterion = result.claim.criterion
    return f"probability at least 1 - {result.setting.delta}" if criterion == "probability" else criterion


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
    if algorithm.schedule and algorithm.schedule.factors:  # a scheduler's are scaled, and lr with them
        words["schedule"] += f", the largest {max(algorithm.schedule.factors):g}"
    return words
