"""A witness beside a bound, as text and as data."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from adambounds.algorithms.adam import Adam
from adambounds.arithmetic.exact import Exact
from adambounds.arithmetic.rounding import DOWN, round_down, round_up, rounded_text
from adambounds.document import Block, Documented, Grid, Heading, Paragraph, assignments
from adambounds.setting import Setting
from adambounds.simulation.statistics import RISK
from adambounds.simulation.witness.trap import Trap
from adambounds.theorems.result import Result
from adambounds.theorems.wording import assumptions
from adambounds.version import __version__

DIGITS = 4


@dataclass(frozen=True, repr=False, eq=False)
class Witness(Documented):
    """At 99.95% confidence, the claim of ``result`` is false on ``trap`` for every bound below ``level``.

    ``sample`` holds the claim's statistic in fresh runs of ``algorithm``. For Algorithm 1 the runs were given
    their spike, whose probability is at least ``event``, and may have been cut short.
    """

    result: Result
    algorithm: Adam
    trap: Trap
    sample: np.ndarray
    level: Exact
    seed: int
    effort: Exact
    alpha_bar: Exact | None = None
    event: float = 1.0
    is_cut: bool = False

    @property
    def setting(self) -> Setting:
        return self.result.setting

    @property
    def lr(self) -> Exact:
        return self.algorithm.lr

    @property
    def hyperparameters(self) -> dict[str, Any]:
        """Those other than lr."""
        values, adam = self.setting.values, self.algorithm
        if self.alpha_bar:
            return {name: values[name] for name in ("v_init", "beta1", "eps")}
        shown = {"beta1": adam.beta1, "beta2": adam.beta2, "eps": adam.eps}
        return shown | {"schedule": adam.schedule or "constant"}

    @property
    def bound(self) -> Exact | None:
        return self.result.bound_as_quoted if self.result.guaranteed else None

    @property
    def ratio(self) -> Exact | None:
        """The bound over the level, rounded up: the most that a theorem could gain at these settings."""
        return round_up(self.bound / self.level, 3) if self.bound and self.level else None

    @property
    def refutes(self) -> bool:
        return self.bound is not None and self.level > self.bound

    def verdict(self) -> str:
        if self.bound is None:
            reason = self.result.reason.rstrip(".")
            return f"This instance reaches {self.level}. No bound is certified at this stepsize: {reason}."
        if self.refutes:
            return f"This instance reaches {self.level}, above the bound {self.bound}: the bound is REFUTED."
        text = f"No instance exceeds {self.bound}; this one reaches {self.level}."
        if self.result.vacuous:
            text += " The bound is vacuous."
        if self.ratio:
            kept = ", ".join(f"{name} = {value}" for name, value in self.hyperparameters.items())
            text += (
                f" At {1 - RISK:.2%} confidence, no theorem can improve the bound by more than {self.ratio} "
                f"times for {self.algorithm.name} at this stepsize, lr = {self.lr}, with {kept}. "
                "Other settings may do much better."
            )
        return text

    def blocks(self) -> list[Block]:
        s, trap, runs = self.setting, self.trap, len(self.sample)
        claim = self.result.claim
        given = {"optimiser": self.algorithm.name, **self._stepsizes(), "T": s.T, "delta": s.delta}
        given |= self.hyperparameters
        if claim.criterion == "expectation":
            del given["delta"]
        rows = [
            ("upper", str(self.bound or "-"), self.result.label),
            (
                "lower",
                str(self.level),
                f"an estimate: the {1 - RISK:.2%} lower confidence limit from {runs:,} fresh runs",
            ),
        ]
        terms = f"phi(x1) + ... + phi(x{trap.copies})" if trap.copies > 1 else "phi(x1)"
        cut = (
            "T is too large to simulate in full at this effort. Runs were cut short, so the lower figure "
            "holds but may be well below the truth; a larger effort follows them further."
        )
        return [
            Heading("A witness inside the class"),
            *assumptions(s),
            Paragraph(assignments(given)),
            Grid(("", "level", "source"), rows),
            Paragraph(f"For the least bound such that {claim.inequality(s.delta)}. {self.verdict()}"),
            *([Paragraph(cut)] if self.is_cut else []),
            Paragraph(
                f"The instance is proved to meet the assumptions. It is f = {terms} from 0, with phi' "
                "straight between these knots and constant outside them (JSON has every digit)."
            ),
            Grid(("x", "phi'(x)"), [(f"{x:.6g}", f"{h:.6g}") for x, h in trap.knots]),
            Paragraph(self._oracle()),
        ]

    def _stepsizes(self) -> dict[str, Exact]:
        return {"alpha_bar": self.alpha_bar, "lr": self.lr} if self.alpha_bar else {"lr": self.lr}

    def _oracle(self) -> str:
        trap, size = self.trap, "the largest variance allowed"
        if trap.sd is not None:
            size = f"two values in each coordinate, with standard deviation {trap.sd:.6g}"
        noise = f"has {size}, and pushes uphill with probability {trap.uphill:.6g}."
        if trap.climbing is not None:
            noise += f" Where phi' < 0 that probability is {trap.climbing:.6g}."
        if trap.chance == 1:
            return f"The noise {noise}"
        return (
            f"At 0 the oracle answers 0, or with probability {trap.chance:.4g} a spike of size "
            f"{trap.spike:.6g}. Elsewhere its noise {noise} Each run was given its spike, and weighted by "
            f"the probability {round_down(self.event, DIGITS)} that one comes in time."
        )

    def as_dict(self) -> dict[str, Any]:
        given = {**self._stepsizes(), "seed": self.seed, "effort": self.effort}
        options = {name: str(value) for name, value in given.items()}
        return {
            "version": __version__,
            "inputs": {**self.setting.as_dict(), **options, "source": self.setting.source},
            "results": {self.result.theorem: self.result.fields()},
            "algorithm": self.algorithm.as_dict(),
            "witness": {
                "level": rounded_text(self.level, DIGITS, DOWN, scientific=True),
                "confidence": 1 - RISK,
                "runs": len(self.sample),
                "event_probability": self.event,
                "cut_short": self.is_cut,
                "instance": self.trap.as_dict(),
            },
            "ratio": self.ratio and str(self.ratio),
            "refutes": self.refutes,
        }

    def __repr__(self) -> str:
        return f"<Witness: {self.verdict()}>"
