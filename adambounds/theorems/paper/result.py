"""What a result of the paper says besides its bound."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from flint import arb

from adambounds.document import Block
from adambounds.theorems.paper.evaluation import SCALES, TERMS, Evaluated, statement_for

if TYPE_CHECKING:
    from mpmath import mpf

_EQUATIONS = {"Theorem B.1": "(17)", "Claim B.1": "(18)", "Theorem B.2": "(20)"}


@dataclass(frozen=True, repr=False, eq=False)
class PaperResult(Evaluated):
    """A result of the paper, with its scales (10) to (15) and the terms of its bound."""

    @property
    def statement(self) -> str:
        return statement_for(self.setting, self.request)

    @property
    def scales(self) -> dict[str, mpf]:
        return {name: self.number(name) for name in SCALES if name in self.values}

    @property
    def terms(self) -> tuple[mpf, ...]:
        return tuple(self.number(name) for name in TERMS if name in self.values)

    def details(self) -> dict[str, Any]:
        def texts(names: tuple[str, ...]) -> dict[str, str | None]:
            return {name: self.text(name, scientific=True) for name in names if name in self.values}

        return {
            **texts(("alpha_bar_max", "A_tail", "delta_T")),
            "bound_at_printed_stepsize": self.at_printed_stepsize(),
            "terms": list(texts(TERMS).values()),
            "scales": texts(SCALES),
        }

    def remarks(self) -> list[str]:
        if not self.guaranteed:
            return []
        terms = " + ".join(str(self.text(name)) for name in TERMS if name in self.values)
        remarks = [f"The terms of {_EQUATIONS[self.statement]} are {terms}."]
        if "A_tail" in self.values:
            remarks.append(f"A_tail = {self.text('A_tail')}.")
        return remarks

    def explanation(self) -> list[Block]:
        from adambounds.theorems.paper.breakdown import Breakdown

        return Breakdown(self).blocks()

    def factors(self) -> Mapping[str, arb]:
        from adambounds.theorems.paper.breakdown import Breakdown

        return Breakdown(self).bound_factors
