"""The witness of a class: search for a trap, prove that it is a member, and measure it on fresh runs."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from adambounds.arithmetic.exact import Exact, Numeral, exact, integer, positive
from adambounds.arithmetic.rounding import UP, round_down, round_up, rounded_text
from adambounds.bounds.questions import bound
from adambounds.bounds.result import Result
from adambounds.bounds.wording import assumptions
from adambounds.document import Block, Documented, Grid, Heading, Paragraph, Progress
from adambounds.errors import InputError, refuse
from adambounds.setting import Setting
from adambounds.simulation.adam import MAX_T
from adambounds.simulation.statistics import RISK, quantile
from adambounds.simulation.witness.forced import TILE, Sample, event_probability, forced_runs
from adambounds.simulation.witness.search import Search
from adambounds.simulation.witness.shapes import floats
from adambounds.simulation.witness.trap import Trap
from adambounds.version import __version__

DIGITS = 4
_SEARCH_STEPS, _FRESH_STEPS, _RUN_STEPS = 4e9, 3e9, 2**23  # at effort 1
_FEWEST_RUNS, _MOST_RUNS = 256, 16384
_ROUNDING = 1 - 1e-9  # a margin for the sums in floats


@dataclass(frozen=True, repr=False, eq=False)
class Witness(Documented):
    """On ``trap``, S is at least ``level`` with probability above delta, at 99.95% confidence.

    So no valid bound for the class and stepsize is below ``level``. ``sharp`` is the sharp theorem's result
    there. ``sample`` holds the fresh runs, given the spike, whose probability is at least ``event``.
    """

    setting: Setting
    sharp: Result
    alpha_bar: Exact
    lr: Exact
    trap: Trap
    event: float
    sample: Sample
    level: Exact
    seed: int
    effort: Exact

    @property
    def bound(self) -> Exact | None:
        text = self.sharp.text("bound")
        return None if text is None else exact(text)

    @property
    def ratio(self) -> Exact | None:
        """The bound over the level, rounded up: the most that any better theorem could gain."""
        return round_up(self.bound / self.level, 3) if self.bound and self.level else None

    @property
    def refutes(self) -> bool:
        return self.bound is not None and self.level > self.bound

    def verdict(self) -> str:
        if self.bound is None:
            reason = self.sharp.reason.rstrip(".")
            return f"This instance reaches {self.level}. No bound is certified at this stepsize: {reason}."
        if self.refutes:
            return f"This instance reaches {self.level}, above the bound {self.bound}: the bound is REFUTED."
        room = f" No theorem can improve the bound by more than {self.ratio} times." if self.ratio else ""
        return f"No instance exceeds {self.bound}; this one reaches {self.level}.{room}"

    def blocks(self) -> list[Block]:
        s, trap, runs = self.setting, self.trap, len(self.sample.stationarity)
        given = {"alpha_bar": self.alpha_bar, "lr": self.lr}
        given |= {name: s.values[name] for name in ("T", "delta", "beta1", "eps", "v_init")}
        rows = [
            ("upper", str(self.bound or "-"), self.sharp.label),
            (
                "lower",
                str(self.level),
                f"an estimate: the {1 - RISK:.2%} lower confidence limit from {runs:,} fresh runs",
            ),
        ]
        terms = "phi(x1)" + f" + ... + phi(x{trap.copies})" * (trap.copies > 1)
        cut = (
            "T is too large to simulate in full at this effort. Runs were cut short, so the lower figure "
            "holds but may be well below the truth; a larger effort follows them further."
        )
        return [
            Heading("A witness inside the class"),
            *assumptions(s),
            Paragraph(", ".join(f"{name} = {value}" for name, value in given.items())),
            Grid(("", "quantile", "source"), rows),
            Paragraph(
                f"For the (1 - delta)-quantile of (1/T) sum_{{t<T}} |grad f(theta_t)|^2. {self.verdict()}"
            ),
            *[Paragraph(cut)] * self.sample.is_cut,
            Paragraph(
                f"The instance is proved to meet the assumptions. It is f = {terms} from 0, with phi' "
                "straight between these knots and constant outside them (JSON has every digit)."
            ),
            Grid(("x", "phi'(x)"), [(f"{x:.6g}", f"{h:.6g}") for x, h in trap.knots]),
            Paragraph(self._oracle()),
        ]

    def _oracle(self) -> str:
        trap = self.trap
        noise = f"has the largest variance allowed, and pushes uphill with probability {trap.uphill:.4g}."
        if trap.chance == 1:
            return f"The noise {noise}"
        return (
            f"At 0 the oracle answers 0, or with probability {trap.chance:.4g} a spike of size "
            f"{trap.spike:.6g}. Elsewhere its noise {noise} Each run was given its spike, and weighted by "
            f"the probability {round_down(self.event, DIGITS)} that one comes in time."
        )

    def as_dict(self) -> dict[str, Any]:
        options = {name: str(getattr(self, name)) for name in ("alpha_bar", "lr", "seed", "effort")}
        return {
            "version": __version__,
            "inputs": {**self.setting.as_dict(), **options, "source": self.setting.source},
            "results": {"sharp": self.sharp.fields()},
            "witness": {
                "level": rounded_text(self.level, DIGITS, UP, scientific=True),  # it has no more digits
                "confidence": 1 - RISK,
                "runs": len(self.sample.stationarity),
                "event_probability": self.event,
                "cut_short": self.sample.is_cut,
                "instance": self.trap.as_dict(),
            },
            "ratio": self.ratio and str(self.ratio),
            "refutes": self.refutes,
        }

    def __repr__(self) -> str:
        return f"<Witness: {self.verdict()}>"


def witness(
    setting: Setting,
    *,
    alpha_bar: Numeral | None = None,
    lr: Numeral | None = None,
    seed: Numeral = 0,
    effort: Numeral = 1,
    progress: Progress | None = None,
) -> Witness:
    """An instance inside the class of ``setting`` on which Algorithm 1 is slow, beside the sharp bound.

    The stepsize is yours, or else the one that the sharp theorem certifies. ``effort`` scales the number
    of steps simulated. The level is a lower confidence limit, rounded down.

    >>> found = witness(Setting.preset("smooth", T=10_000), effort=0.01)
    >>> found.bound / 5 < found.level < found.bound
    True
    """
    seed, effort = integer(seed, "seed", 0, 2**128), positive(effort, "effort")
    if not 1e-4 <= effort <= 1e4:
        raise refuse("effort", effort, "must be between 1e-4 and 1e4")
    if isinstance(setting, Setting):
        _check_range(setting)
    sharp = bound(setting, theorem="sharp", alpha_bar=alpha_bar, lr=lr, digits=DIGITS)
    x, work = floats(setting), float(effort)
    prefactor, shown = _stepsize(sharp, x.T)

    def report(first: int, share: int) -> Progress | None:
        return progress and (lambda done, total: progress(first + share * done // total, 100))

    limit = int(_RUN_STEPS * work)
    search = Search(x, prefactor, _SEARCH_STEPS * work, 2 * seed, limit=limit, progress=report(0, 55))
    trap = next((trap for trap in search.traps() if _is_member(trap, setting)), None)
    if trap is None:
        raise InputError("no witness was found: the constants are too extreme to be simulated in floats")

    with np.errstate(all="ignore"):
        pilot = forced_runs(trap, x, prefactor, TILE, 2 * seed, limit=limit)
        runs = min(max(int(_FRESH_STEPS * work / pilot.work) * TILE, _FEWEST_RUNS), _MOST_RUNS)
        sample = forced_runs(trap, x, prefactor, runs, 2 * seed + 1, limit=limit, progress=report(55, 45))
    event = event_probability(trap, int(x.T))
    level = lower_limit(sample.stationarity, x.delta, event)
    return Witness(setting, sharp, *shown, trap, event, sample, level, seed, effort)


def lower_limit(values: np.ndarray, delta: float, event: float) -> Exact:
    """For the (1 - delta)-quantile, from a sample given an event. Without the event, values count as 0."""
    tail = delta / event / _ROUNDING
    low = quantile(np.where(np.isfinite(values), values, 0), tail).low if tail < 1 else 0.0
    return round_down(low * _ROUNDING, DIGITS)


def _check_range(setting: Setting) -> None:
    if setting.T is not None and setting.T > MAX_T:
        raise refuse("T", setting.T, f"is too large to simulate: a witness needs T <= {exact(MAX_T)}")
    for name, value in setting.values.items():
        if value and not 1e-100 <= value <= 1e100 and name != "grad_norm":
            raise refuse(name, value, "must be between 1e-100 and 1e100 to be simulated")
    for name in ("beta1", "delta"):
        if float(setting.values[name]) == 1:
            raise refuse(name, setting.values[name], "must be below 1 as a float to be simulated")


def _stepsize(sharp: Result, T: float) -> tuple[float, tuple[Exact, Exact]]:
    """The prefactor to simulate, and alpha_bar and lr as they are shown."""
    alpha_bar, lr = sharp.request.alpha_bar, sharp.request.lr
    if not (alpha_bar or lr):
        if not sharp.guaranteed:
            raise InputError(f"alpha_bar is needed, as the sharp theorem certifies none here: {sharp.reason}")
        alpha_bar = sharp.rational("alpha_bar")
    name, given = ("lr", lr) if lr else ("alpha_bar", alpha_bar)
    if given is None or not 1e-200 <= given <= 1e100:
        raise refuse(name, given, "must be between 1e-200 and 1e100 to be simulated")
    root = exact(math.sqrt(T))
    if lr:
        return float(lr * root), (round_down(lr * root, DIGITS), lr)
    return float(given), (given, round_down(given / root, DIGITS))


def _is_member(trap: Trap, setting: Setting) -> bool:
    try:
        return not trap.unproved(setting)
    except InputError:  # a number that left the range of floats
        return False
