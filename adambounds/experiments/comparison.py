"""The result of ``compare``: one table, and in words what it shows."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from adambounds.algorithms.adam import Adam
from adambounds.algorithms.base import Algorithm, in_use
from adambounds.caching import cached_property
from adambounds.document import Block, Documented, Grid, Paragraph, assignments
from adambounds.errors import unknown
from adambounds.setting import Setting
from adambounds.simulation.runs import Runs
from adambounds.simulation.statistics import Estimate
from adambounds.simulation.verdicts import Verdict, bound_verdict
from adambounds.theorems import wording
from adambounds.theorems.claims import Claim
from adambounds.theorems.result import Result
from adambounds.version import __version__


@dataclass(frozen=True, eq=False)
class Entry:
    """One optimiser. ``result`` is a theorem's answer for exactly ``algorithm``, if any theorem has one."""

    name: str
    algorithm: Algorithm | None
    result: Result | None
    is_certified: bool = False
    """Whether the theorem chose the settings."""
    runs: Runs | None = None
    is_void: bool = False
    """Whether the constants behind ``result`` are refuted, so that it guarantees nothing."""

    @property
    def guaranteed(self) -> bool:
        return self.result is not None and self.result.guaranteed and not self.is_void

    @cached_property
    def measured(self) -> Estimate | None:
        """What the bound is on, in the runs."""
        if not (self.runs and self.result and self.guaranteed):
            return None
        statistic, criterion = self.result.claim
        value, low, high, caveat = self.runs.estimate(statistic.measure, criterion)
        powers = (math.prod([max(x, 0)] * statistic.power) for x in (value, low, high))  # ** may overflow
        return Estimate(next(powers), next(powers), next(powers), caveat)

    @property
    def mean_square(self) -> Estimate | None:
        """Their mean squared gradient norm, averaged over the runs. It ranks all the optimisers."""
        return self.runs.mean if self.runs else None

    @cached_property
    def refuted(self) -> bool:
        if not (self.runs and self.result and self.guaranteed):
            return False
        statistic, criterion = self.result.claim
        about = self.result.printed_bound, statistic.measure, criterion, statistic.power
        return bound_verdict(self.runs, self.name, "", *about).status == "refuted"

    def as_dict(self) -> dict[str, Any]:
        estimates = {"measured": self.measured, "mean_square": self.mean_square}
        return {
            "name": self.name,
            "algorithm": self.algorithm and self.algorithm.as_dict(),
            "theorem": self.result and self.result.theorem,
            "result": self.result.fields() if self.result and not self.is_void else None,
            "constants": self.result and self.result.setting.as_dict(),
            **{name: estimate and estimate.as_dict() for name, estimate in estimates.items()},
            "failed": self.runs and self.runs.failed,
            "refuted": self.refuted,
        }


@dataclass(frozen=True, repr=False, eq=False)
class Comparison(Documented):
    """Iterates over its entries. ``comparison["sgd"]`` is a theorem's, and ``.defaults`` is stock Adam's."""

    inputs: Mapping[str, str]
    setting: Setting | None
    entries: tuple[Entry, ...]
    constants: Verdict | None = None
    """On constants that were typed for a problem that can be tested."""
    remarks: tuple[str, ...] = ()

    def __iter__(self) -> Iterator[Entry]:
        return iter(self.entries)

    def __getitem__(self, theorem: str) -> Entry:
        certified = {entry.result.theorem: entry for entry in self if entry.is_certified and entry.result}
        if theorem not in list(certified):
            raise unknown("theorem", theorem, certified)
        return certified[theorem]

    @property
    def defaults(self) -> Entry:
        return next(entry for entry in self if not entry.is_certified)

    @property
    def guaranteed(self) -> bool:
        return any(entry.guaranteed for entry in self)

    @property
    def refuted(self) -> bool:
        return any(entry.refuted for entry in self) or any(entry.is_void for entry in self)

    def by_claim(self) -> dict[Claim, list[Entry]]:
        """The entries with a bound, in the only groups within which bounds can be ranked, the least first."""
        groups: dict[Claim, dict[Entry, Result]] = {}
        for entry in self:
            if entry.result and entry.guaranteed:
                groups.setdefault(entry.result.claim, {})[entry] = entry.result
        return {claim: sorted(found, key=lambda e: found[e].printed_bound) for claim, found in groups.items()}

    def findings(self) -> list[str]:
        """What the table shows, in sentences."""
        sentences = [f"The runs of {entry.name} REFUTE its bound." for entry in self if entry.refuted]
        if self.constants and self.constants.status == "refuted":
            sentences.insert(0, f"The constants are REFUTED, so no bound applies: {self.constants.detail}.")
        for claim, (first, *rest) in self.by_claim().items():
            if rest and first.result and not first.result.vacuous:
                sentences.append(f"Of the bounds on {claim}, {first.name} has the least.")
        if len(self.by_claim()) > 1:
            sentences.append("Bounds under different numbers are on different things, and cannot be ranked.")
        return [*sentences, *self._price_of_safety(), *self._without_adaptation(), *self.remarks]

    def _price_of_safety(self) -> Iterator[str]:
        if (usual := self.defaults.runs) is None:
            return
        if self.guaranteed:
            yield "The price of safety: certified settings are for the worst problem with these constants."
        yield f"On this problem, {self.defaults.name} reaches a mean S of {_figure(usual.mean)}."
        for entry in self:
            if not (entry.is_certified and (own := entry.runs)):
                continue
            if not (0 < own.mean.value < math.inf and 0 < usual.mean.value < math.inf):
                yield f"{entry.name} reaches {_figure(own.mean)}."
                continue
            low, high = sorted((own, usual), key=lambda runs: runs.mean.value)
            word = "better" if low is own else "worse"
            pairs = high.stationarity > low.stationarity
            ratio = high.mean.value / low.mean.value
            share = f"{pairs.sum()} of {len(pairs)} runs"
            yield f"{entry.name} does {ratio:.3g} times {word} on average, and {word} in {share}."

    def _without_adaptation(self) -> Iterator[str]:
        for entry in self:
            if entry.runs and entry.result and isinstance(adam := entry.algorithm, Adam):
                x = entry.result.setting
                usual = (x.steepest_start.ball() ** 2 + x.C.ball()) / x.d.ball()
                if adam.kappa * entry.runs.T <= 1 and adam.v_init.ball() > 10 * usual:
                    yield (
                        f"{entry.name} hardly adapts: v_init = {adam.v_init} is far above the squared "
                        "gradients, so it is close to SGD with momentum."
                    )

    def blocks(self) -> list[Block]:
        groups = self.by_claim()
        numbers = {claim: f"({number})" for number, claim in enumerate(groups, 1)}
        ordered = [entry for group in groups.values() for entry in group]
        ordered += [entry for entry in self if not entry.guaranteed]
        title = "estimate" if self.setting and self.setting.source == "fitted" else "bound"
        header = ["optimiser", "lr", "other settings", "on", title, "measured", "mean S"]
        shown = len(header) if self.defaults.runs else -2
        delta = self.inputs["delta"]
        key = [
            f"{number} is {claim.statistic.words}: {claim.inequality(delta)}."
            for claim, number in numbers.items()
        ]
        if self.defaults.runs:
            key.append(
                "Measured is the bounded quantity in runs on the same noise, and mean S is their mean "
                "squared gradient norm, averaged over the runs. Both are estimates."
            )
        texts = [" ".join(key), " ".join(self.findings()), *map(self._note, ordered)]
        return [
            Paragraph(assignments(self.inputs)),
            Grid(header[:shown], [_row(entry, numbers)[:shown] for entry in ordered]),
            *(Paragraph(text) for text in texts if text),
        ]

    def _note(self, entry: Entry) -> str:
        sentences = [f"{entry.name}:"]
        if entry.result and entry.is_void:
            sentences.append("no bound, since the constants are false.")
        elif entry.result:
            sentences.append(wording.verdict(entry.result).removeprefix(f"{entry.result.theorem}: "))
        else:
            sentences.append("no theorem covers it here.")
        if self.defaults.runs and entry.algorithm and not entry.runs:
            sentences.append("Its steps are too small, or its settings too extreme, to be worth running.")
        if entry.runs and entry.runs.failed:
            sentences.append(f"{entry.runs.failed} of its runs overflowed or met a NaN.")
        return " ".join(sentences)

    def as_dict(self) -> dict[str, Any]:
        return {
            "version": __version__,
            "inputs": dict(self.inputs),
            "entries": [entry.as_dict() for entry in self],
            "findings": self.findings(),
            "refuted": self.refuted,
        }

    def __repr__(self) -> str:
        return str(self)


def _figure(estimate: Estimate | None) -> str:
    if estimate is None:
        return "-"
    return f"{estimate.value:.3g}" if math.isfinite(estimate.value) else "overflow"


def settings_in_use(algorithm: Algorithm) -> dict[str, object]:
    """Those besides lr, with a beta2 that is short enough for a table."""
    shown = {name: value for name, value in in_use(algorithm).items() if name not in ("lr", "kappa")}
    if not isinstance(algorithm, Adam):
        return shown
    beta2 = algorithm.beta2 if algorithm.kappa > "1e-9" else f"1-{algorithm.kappa}"
    return {"beta1": shown["beta1"], "beta2": str(beta2)} | shown


def _settings(entry: Entry) -> tuple[str, str]:
    """The learning rate, and the other hyperparameters that are in use."""
    if entry.algorithm is None:
        return "-", ""
    lr = entry.result.text("lr") if entry.result and entry.is_certified else entry.algorithm.lr
    shown = settings_in_use(entry.algorithm)
    return str(lr), ", ".join(k.replace("_", " ") if v is True else f"{k}={v}" for k, v in shown.items())


def _row(entry: Entry, numbers: Mapping[Claim, str]) -> list[str]:
    bound = "-", "none"
    if entry.result and entry.guaranteed:
        vacuous = ", vacuous" if entry.result.vacuous else ""
        bound = numbers[entry.result.claim], f"{entry.result.bound_as_quoted}{vacuous}"
    return [entry.name, *_settings(entry), *bound, _figure(entry.measured), _figure(entry.mean_square)]
