"""One theorem's answer: its numbers, and all that is said about them."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar

from flint import arb

from adambounds.algorithms.base import Algorithm
from adambounds.arithmetic.exact import Exact, exact
from adambounds.caching import cached_property
from adambounds.document import Block, Documented
from adambounds.errors import expect
from adambounds.parameters import PARAMETERS
from adambounds.theorems import wording
from adambounds.theorems.values import SafeValues
from adambounds.version import __version__

if TYPE_CHECKING:
    from mpmath import mpf

    from adambounds.theorems.certificate import Certificate


def is_vacuous(bound: arb, grad_norm: arb) -> bool:
    """Whether the bound fails to be certainly below the initial squared gradient norm."""
    return not bound < grad_norm * grad_norm


@dataclass(frozen=True, repr=False, eq=False)
class Result(SafeValues, Documented):
    """What one theorem guarantees: for runs of ``algorithm``, ``claim`` holds with ``bound``.

    In the same event f - f* + 1 stays at most ``height``, if there is one. Numbers are mpmath numbers on
    their safe side. Where there is no guarantee, ``bound`` is None and ``reason`` says why.
    """

    version: ClassVar[str] = __version__

    # What a theorem's own subclass may add.

    @property
    def statement(self) -> str:
        """The name of the statement that was applied."""
        return self.identity.title + (f" (route {self.route})" if self.route else "")

    @property
    def certificate(self) -> Certificate | None:
        return None

    def details(self) -> dict[str, Any]:
        """The theorem's own JSON fields."""
        return {}

    def remarks(self) -> list[str]:
        """The theorem's own sentences."""
        return []

    def advice(self) -> list[str]:
        """Sentences that take a further search, and so are only for the user who asked this very question."""
        return []

    def explanation(self) -> list[Block]:
        """Where a bound comes from."""
        return []

    def factors(self) -> Mapping[str, arb]:
        """Named numbers whose product is about the bound, for information."""
        return {"bound": self.ball("bound")}

    # What all results share.

    @property
    def theorem(self) -> str:
        return self.identity.name

    @cached_property
    def algorithm(self) -> Algorithm | None:
        """The one algorithm, with all its hyperparameters, that the bound is for."""
        if self.certificate:
            return self.certificate.algorithm
        if not self.guaranteed:
            return None
        return self.identity.family.member(self.setting, {"lr": self.rational("alpha") or exact(self.alpha)})

    @property
    def route(self) -> str | None:
        return self.certificate.route if self.certificate else None

    @property
    def label(self) -> str:
        """Whose result this is, and what the constants rest on."""
        source = self.setting.source
        kind = "an estimate, not a guarantee, from " if source == "fitted" else ""
        return f"{kind}{self.statement}, {self.identity.origin}, with {source} constants"

    @property
    def alpha_bar(self) -> mpf | None:
        """For Algorithm 1, the prefactor lr sqrt(T)."""
        return self.number("alpha_bar")

    @property
    def alpha(self) -> mpf | None:
        """The learning rate."""
        return self.number("alpha")

    lr = alpha

    @property
    def bound(self) -> mpf | None:
        return self.number("bound")

    @property
    def printed_bound(self) -> Exact:
        return exact(self.text("bound"))

    @property
    def bound_as_quoted(self) -> Exact:
        """A bound that holds both at the result's own stepsize and at that stepsize as it is printed."""
        return max(self.printed_bound, exact(self.at_printed_stepsize()))

    @property
    def height(self) -> mpf | None:
        return self.number("height")

    @property
    def T(self) -> Exact | None:
        return self.setting.T

    @property
    def beta2(self) -> str | None:
        """Exactly, as text: no binary number holds it."""
        return self.identity.family.settings(self).get("beta2")

    @property
    def vacuous(self) -> bool | None:
        """Whether the bound is no smaller than the initial squared gradient norm."""
        if not self.guaranteed:
            return None
        with self.precision():
            return is_vacuous(self.ball("bound"), self.setting.steepest_start.ball())

    def text(self, name: str, *, scientific: bool = False) -> str | None:
        """A value to the digits that were asked for, rounded to its safe side; a parameter, exactly."""
        expect(str, "name", name)
        if name == "beta2":
            return self.beta2
        if name in PARAMETERS:
            applies = name in self.setting.values and not self.identity.family.ignores(name)
            return str(self.setting.values[name]) if applies else None
        return super().text(name, scientific=scientific)

    def fields(self) -> dict[str, Any]:
        """This theorem's entry under "results" in JSON."""
        return wording.fields(self)

    def verdict(self) -> str:
        """The label, and all that a reader must know before quoting the numbers."""
        return wording.verdict(self)

    def blocks(self) -> list[Block]:
        return wording.blocks(self.setting, [self])

    def as_dict(self) -> dict[str, Any]:
        return wording.data(self.setting, self.request, [self])

    def __repr__(self) -> str:
        return wording.summary(self)
