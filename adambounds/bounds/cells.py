"""The cells of a table."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

from adambounds.arithmetic.balls import to_mpf
from adambounds.arithmetic.exact import Exact
from adambounds.arithmetic.rounding import settled_text
from adambounds.document import assignments
from adambounds.theorems.claims import Claim
from adambounds.theorems.result import Result, is_vacuous
from adambounds.theorems.values import HEADLINE, SWEPT, safe_side

if TYPE_CHECKING:
    from flint import arb
    from mpmath import mpf


class Row(NamedTuple):
    """What the cells along a table's last axis share."""

    theorem: str
    claim: Claim
    point: Mapping[str, Any]
    column: str
    digits: int
    solve: Callable[[Mapping[str, Any]], Result]
    balls: Sequence[Sequence[arb]] = ()
    """From a sweep: for each name in ``SWEPT``, a ball for each column."""


class Cell:
    """One theorem at one point of a table. With no answer, ``bound`` is None and ``reason`` says why."""

    __slots__ = ("_outcome", "_row", "_value")

    def __init__(self, row: Row, value: Exact | str, outcome: Any) -> None:
        self._row, self._value, self._outcome = row, value, outcome

    @property
    def theorem(self) -> str:
        return self._row.theorem

    @property
    def claim(self) -> Claim:
        return self._outcome.claim if isinstance(self._outcome, Result) else self._row.claim

    @property
    def inputs(self) -> dict[str, Any]:
        """The exact values of the varied parameters, and the name of the setting if there are several."""
        return {**self._row.point, self._row.column: self._value}

    @property
    def result(self) -> Result | None:
        """All that ``bound`` returns here; None if the parameters are refused."""
        return self._outcome if isinstance(self._outcome, Result) else None

    @property
    def reason(self) -> str:
        return self._outcome if isinstance(self._outcome, str) else self._outcome.reason

    @property
    def bound(self) -> mpf | None:
        return self.result and self.result.bound

    @property
    def alpha_bar(self) -> mpf | None:
        return self.result and self.result.alpha_bar

    @property
    def alpha(self) -> mpf | None:
        return self.result and self.result.alpha

    @property
    def vacuous(self) -> bool | None:
        return result.vacuous if (result := self.result) else None

    def text(self, name: str, *, scientific: bool = False) -> str | None:
        """As ``Result.text``, but None wherever there is no bound."""
        result = self.result
        return result.text(name, scientific=scientific) if result and result.guaranteed else None

    def __repr__(self) -> str:
        found = self.reason or f"bound = {self.text('bound')}{', vacuous' if self.vacuous else ''}"
        return f"<{self.theorem} at {assignments(self.inputs)}: {found}>"


def _swept(name: str) -> Any:
    place, side = SWEPT.index(name), safe_side(name)
    return property(lambda cell: to_mpf(cell._row.balls[place][cell._outcome], side))


class SweptCell(Cell):
    """A cell that holds only its place among the balls of a sweep, and works out its full result if asked."""

    __slots__ = ()
    reason = ""
    bound, alpha_bar, alpha = _swept("bound"), _swept("alpha_bar"), _swept("alpha")

    def _ball(self, name: str) -> arb:
        return self._row.balls[SWEPT.index(name)][self._outcome]

    @property
    def result(self) -> Result:
        return self._row.solve(self.inputs)

    @property
    def vacuous(self) -> bool | None:
        if is_vacuous(self._ball("bound"), self._ball("grad_norm")):
            return True
        return super().vacuous  # the other constants may allow only a smaller gradient

    def text(self, name: str, *, scientific: bool = False) -> str | None:
        ball = self._ball(name) if name in HEADLINE else None
        settled = ball is not None and settled_text(
            ball, self._row.digits, safe_side(name), scientific=scientific
        )
        return settled or super().text(name, scientific=scientific)
