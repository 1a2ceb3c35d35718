"""The results of ``lower_confidence`` and ``lower_expectation``. Lower bounds are rounded down."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, fields
from typing import Any, NamedTuple

from adambounds.arithmetic.exact import Exact
from adambounds.arithmetic.rounding import DOWN, UP, rounded_text
from adambounds.document import Block, Documented, Grid, Heading, Paragraph, assignments
from adambounds.simulation.runs import Runs, interval_text
from adambounds.simulation.statistics import Estimate
from adambounds.version import __version__


class Upper(NamedTuple):
    """A theorem's bound for the class. ``own_alpha_bar`` is set if it holds only at that other stepsize."""

    theorem: str
    label: str
    bound: Exact | None
    own_alpha_bar: Exact | None
    vacuous: bool = False

    def __str__(self) -> str:
        if self.bound is None:
            return "none"
        text = rounded_text(self.bound, 3, UP) + (", vacuous" if self.vacuous else "")
        return text + ("" if self.own_alpha_bar is None else " *")


class Level(NamedTuple):
    """Stationarity is at least ``level`` with probability at least ``chance``, which is delta/4."""

    delta: Exact
    level: Exact
    chance: Exact
    event: Exact  # the probability of (55)
    measured: Estimate | None  # the level that the event alone reaches with probability ``chance``
    measured_chance: float | None  # of the event and reaching ``level``
    upper: tuple[Upper, ...]  # at failure probability ``chance``


class Climb(NamedTuple):
    """On the staircase with ``n`` blocks, E S >= 4^(n+1) P(E_n)/T = 10**log10_bound."""

    n: int
    arrival: int
    log10_chance: float
    log10_bound: float


class Stepsize(NamedTuple):
    alpha_bar: Exact
    quadratic_bound: Exact  # (60)
    quadratic: float | None  # measured
    climb: Climb | None
    upper: tuple[Upper, ...]


class _Limit(Documented):
    inputs: Mapping[str, Exact]

    def as_dict(self) -> dict[str, Any]:
        own: Any = self
        shown = (slot.name for slot in fields(own) if slot.repr)
        return {"version": __version__} | {name: _data(getattr(self, name)) for name in shown}


@dataclass(frozen=True)
class ConfidenceLimit(_Limit):
    """``exponent`` is the fitted power of delta in the measured levels; the proposition's is -1/2."""

    inputs: Mapping[str, Exact]
    levels: tuple[Level, ...]
    exponent: float | None
    paths: Runs | None = field(repr=False, compare=False)  # at the largest delta, with six trajectories

    def blocks(self) -> list[Block]:
        header = "delta", "delta/4", "P(spike)", "lower bound", "measured", "99.9% interval"
        rows = [
            (
                str(row.delta),
                str(row.chance),
                rounded_text(row.event, 3, DOWN),
                rounded_text(row.level, 3, DOWN),
                *((f"{row.measured.value:.3g}", interval_text(row.measured)) if row.measured else ("-", "-")),
                *map(str, row.upper),
            )
            for row in self.levels
        ]
        fitted = "" if self.exponent is None else f" The measured levels go as delta^{self.exponent:.3f}."
        return [
            Heading("Proposition B.1 of the paper: the price of confidence"),
            Paragraph(assignments(self.inputs)),
            Grid((*header, *(f"upper: {upper.theorem}" for upper in self.levels[0].upper)), rows),
            Paragraph(
                "On the plateau, stationarity reaches the lower bound 1/(4 sqrt(delta T)) with probability "
                "at least delta/4. Measured is the level reached with that probability, from runs with a "
                f"forced spike.{fitted}"
            ),
            _upper_note("failure probability delta/4", (row.upper for row in self.levels)),
        ]


@dataclass(frozen=True)
class ExpectationLimit(_Limit):
    """``rate`` is (21). The paper's proof covers T >= ``T_0``; this project's remark, T >= ``T_1``."""

    inputs: Mapping[str, Exact]
    rate: Exact
    T_0: Exact
    T_1: Exact
    stepsizes: tuple[Stepsize, ...]
    quadratics: Mapping[Exact, Runs] = field(repr=False, compare=False)  # by alpha_bar
    staircases: tuple[Runs, ...] = field(repr=False, compare=False)  # at the largest: free, and forced

    def blocks(self) -> list[Block]:
        header = "alpha_bar", "quadratic: (60)", "measured", "staircase: n", "log10 P(E_n)", "log10 of E S >="
        rows = [
            (
                str(row.alpha_bar),
                rounded_text(row.quadratic_bound, 3, DOWN),
                "-" if row.quadratic is None else f"{row.quadratic:.3g}",
                *_climb_cells(row.climb),
                *map(str, row.upper),
            )
            for row in self.stepsizes
        ]
        T = self.inputs["T"]
        if T >= self.T_0:
            covered = "The paper's proof covers this T."
        elif T >= self.T_1:
            covered = "Only the remark covers this T."
        else:
            covered = "Neither covers this T, so the rate is not proved here."
        return [
            Heading("Proposition B.2 of the paper: no square-root rate in expectation for p >= 1"),
            Paragraph(assignments(self.inputs)),
            Paragraph(
                f"The rate (21) is {rounded_text(self.rate, 4, DOWN)}. The paper's proof needs "
                f"T >= {rounded_text(self.T_0, 4, UP)}. By this project's remark (not peer reviewed), "
                f"T >= {rounded_text(self.T_1, 4, UP)} is enough. {covered}"
            ),
            Grid((*header, *(f"upper: {upper.theorem}" for upper in self.stepsizes[0].upper)), rows),
            Paragraph(
                "The worst expected stationarity E S in the class is at least the quadratic's and the "
                "staircase's. The latter is 4^(n+1) P(E_n)/T, from a forced climb in floats, for the best n."
            ),
            _upper_note("p = 1; they bound a quantile, not E S", (row.upper for row in self.stepsizes)),
        ]


def _climb_cells(climb: Climb | None) -> tuple[str, ...]:
    if climb is None:
        return "-", "-", "-"
    return str(climb.n), rounded_text(climb.log10_chance, 4, DOWN), rounded_text(climb.log10_bound, 4, DOWN)


def _upper_note(scope: str, rows: Iterable[tuple[Upper, ...]]) -> Paragraph:
    uppers = [upper for row in rows for upper in row]
    labels = dict.fromkeys((upper.theorem, upper.label) for upper in uppers if upper.label)
    notes = [
        f"The upper bounds are for the same class, with {scope}.",
        *(f"{k}: {v}." for k, v in labels),
    ]
    if any(upper.own_alpha_bar for upper in uppers):
        notes.append(
            "A star marks a theorem that does not cover this alpha_bar, and gives its bound at its own."
        )
    return Paragraph(" ".join(notes))


def _data(value: Any) -> Any:
    if isinstance(value, Estimate):
        return value.as_dict()
    if hasattr(value, "_asdict"):
        value = value._asdict()
    if isinstance(value, Mapping):
        return {name: _data(item) for name, item in value.items()}
    if isinstance(value, tuple):
        return [_data(item) for item in value]
    return str(value) if isinstance(value, Exact) else value
