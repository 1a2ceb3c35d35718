"""A witness beside the sharp bound, as text and as data."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

from adambounds.arithmetic.exact import Exact, exact
from adambounds.arithmetic.rounding import DOWN, round_down, round_up, rounded_text
from adambounds.document import Block, Documented, Grid, Heading, Paragraph, assignments
from adambounds.setting import Setting
from adambounds.simulation.statistics import RISK
from adambounds.simulation.witness.forced import Sample
from adambounds.simulation.witness.trap import Trap
from adambounds.theorems.result import Result
from adambounds.theorems.wording import assumptions
from adambounds.version import __version__

DIGITS = 4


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
        """The bound over the level, rounded up: the most that a theorem could gain at these settings."""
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
        text = f"No instance exceeds {self.bound}; this one reaches {self.level}."
        if self.sharp.vacuous:
            text += " The bound is vacuous."
        if self.ratio:
            kept = ", ".join(f"{name} = {self.setting.values[name]}" for name in ("v_init", "beta1", "eps"))
            text += (
                f" No theorem can improve the bound by more than {self.ratio} times for Algorithm 1 at this "
                f"stepsize, lr = {self.lr}, with {kept}. Other settings may do much better."
            )
        return text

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
        terms = f"phi(x1) + ... + phi(x{trap.copies})" if trap.copies > 1 else "phi(x1)"
        cut = (
            "T is too large to simulate in full at this effort. Runs were cut short, so the lower figure "
            "holds but may be well below the truth; a larger effort follows them further."
        )
        return [
            Heading("A witness inside the class"),
            *assumptions(s),
            Paragraph(assignments(given)),
            Grid(("", "quantile", "source"), rows),
            Paragraph(
                f"For the (1 - delta)-quantile of (1/T) sum_{{t<T}} |grad f(theta_t)|^2. {self.verdict()}"
            ),
            *([Paragraph(cut)] if self.sample.is_cut else []),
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
                "level": rounded_text(self.level, DIGITS, DOWN, scientific=True),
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
