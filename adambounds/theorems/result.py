"""One theorem's answer, and several side by side."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar

from flint import arb

from adambounds.arithmetic.balls import bits_for, precision, to_mpf
from adambounds.arithmetic.exact import Exact, exact
from adambounds.arithmetic.rounding import DOWN, UP, Side, rounded_text, settled_text
from adambounds.document import Block, Documented, Grid, Paragraph
from adambounds.errors import refuse, unknown
from adambounds.setting import PARAMETERS, Setting
from adambounds.theorems.request import Request
from adambounds.theorems.wording import ORIGINS, assumptions, orders, promise
from adambounds.version import __version__

if TYPE_CHECKING:
    from mpmath import mpf

STEPSIZES = frozenset({"alpha_bar", "alpha", "lr", "alpha_bar_max"})
HEADLINE = ("alpha_bar", "alpha", "bound", "height")
_ANY_RESULT = (*HEADLINE, "lr")


def safe_side(name: str) -> Side:
    """Stepsizes round down; all else rounds up."""
    return DOWN if name in STEPSIZES else UP


def is_vacuous(bound: arb, grad_norm: arb) -> bool:
    """Whether the bound fails to be certainly below the initial squared gradient norm."""
    return not bound < grad_norm * grad_norm


@dataclass(frozen=True, repr=False, eq=False)
class Result(Documented):
    """What one theorem guarantees for Algorithm 1.

    With probability at least 1 - delta (or in expectation, if that was asked), the mean squared gradient
    norm is at most ``bound``, and max_t Psi(z_t) = max_t f(z_t) - f* + 1 is at most ``height``. Numbers are
    mpmath numbers on their safe side. Where there is no guarantee, ``bound`` is None and ``reason`` says why.
    """

    theorem: ClassVar[str]
    version: ClassVar[str] = __version__

    setting: Setting
    request: Request
    values: Mapping[str, arb | Exact]
    """Those of ``HEADLINE`` that exist, and whatever else the theorem computes."""
    reason: str = ""

    @property
    @abstractmethod
    def statement(self) -> str:
        """The name of the statement that was applied."""

    def details(self) -> dict[str, Any]:
        """The theorem's own JSON fields."""
        return {}

    def remarks(self) -> list[str]:
        """The theorem's own sentences."""
        return []

    def at_printed_stepsize(self) -> str | None:
        """The bound for a run at the alpha_bar or the lr as printed."""
        return self.text("bound")

    def rational(self, name: str) -> Exact | None:
        """The exact value, where it is known. It settles a rounding that the ball leaves open."""
        value = self.values[name]
        return value if isinstance(value, Exact) else None

    @property
    def guaranteed(self) -> bool:
        return "bound" in self.values

    @property
    def label(self) -> str:
        """Whose result this is, and what the constants rest on."""
        source = self.setting.source
        kind = "an estimate, not a guarantee, from " if source == "fitted" else ""
        return f"{kind}{self.statement}, {ORIGINS[self.theorem]}, with {source} constants"

    @property
    def alpha_bar(self) -> mpf | None:
        return self.number("alpha_bar")

    @property
    def alpha(self) -> mpf | None:
        """The base stepsize alpha_bar / sqrt(T): an optimiser's learning rate."""
        return self.number("alpha")

    lr = alpha

    @property
    def bound(self) -> mpf | None:
        return self.number("bound")

    @property
    def height(self) -> mpf | None:
        return self.number("height")

    @property
    def T(self) -> Exact | None:
        return self.setting.T

    @property
    def beta2(self) -> str | None:
        """1 - 1/T, exactly, as text: no binary number holds it."""
        T = self.setting.T
        if T is None:
            return None
        return f"1 - 1/{T}" if T > 10**16 else str(exact(1 - 1 / T.fraction()))

    @property
    def vacuous(self) -> bool | None:
        """Whether the bound is no smaller than the initial squared gradient norm."""
        if not self.guaranteed:
            return None
        with self._precision():
            return is_vacuous(self.ball("bound"), self.setting.steepest_start.ball())

    def _precision(self) -> precision:
        return precision(bits_for(self.request.digits) + 64)

    def _key(self, name: str) -> str:
        if name not in self.values and name not in _ANY_RESULT:
            raise unknown("value", name, [*_ANY_RESULT, *self.values])
        return "alpha" if name == "lr" else name

    def ball(self, name: str) -> arb:
        """The Arb ball of one of ``values``."""
        value = self.values.get(name)
        if value is None and (value := self.values.get(self._key(name))) is None:
            raise refuse("name", name, f"this result has no such value: {self.reason or self.label}")
        if isinstance(value, arb):
            return value
        with self._precision():
            return value.ball()

    def enclosure(self, name: str = "bound") -> tuple[mpf, mpf]:
        """Two numbers between which the true value certainly lies."""
        ball = self.ball(name)
        return to_mpf(ball, DOWN), to_mpf(ball, UP)

    def number(self, name: str) -> mpf | None:
        """The safe end of the enclosure; None if this result has no such value."""
        return to_mpf(self.ball(name), safe_side(name)) if name in self.values else None

    def text(self, name: str, *, scientific: bool = False) -> str | None:
        """The value to the digits that were asked for, rounded to its safe side; a parameter, exactly."""
        if name in PARAMETERS:
            return str(self.setting.values[name]) if name in self.setting.values else None
        if (name := self._key(name)) not in self.values:
            return None
        value, rounding = self.values[name], (self.request.digits, safe_side(name))
        if isinstance(value, arb) and (text := settled_text(value, *rounding, scientific=scientific)):
            return text
        return rounded_text(self.rational(name) or value, *rounding, scientific=scientific)

    def fields(self) -> dict[str, Any]:
        """This theorem's entry under "results" in JSON."""
        return {
            "label": self.label,
            "guaranteed": self.guaranteed,
            "reason": self.reason or None,
            "T": self.T and str(self.T),
            **{name: self.text(name, scientific=True) for name in HEADLINE},
            "beta2": self.beta2,
            **{name: str(self.setting.values[name]) for name in ("v_init", "beta1")},
            "vacuous": self.vacuous,
            **self.details(),
        }

    def verdict(self) -> str:
        """The label, and all that a reader must know before quoting the numbers."""
        sentences = [f"{self.theorem}: {self.label}."]
        if not self.guaranteed:
            sentences.append(f"No guarantee: {self.reason.rstrip('.')}.")
        elif self.vacuous and not self.setting.steepest_start:
            sentences.append("The bound is vacuous: the initial gradient is already 0.")
        elif self.vacuous:
            with self._precision():
                excess = orders(self.ball("bound") / self.setting.steepest_start.ball() ** 2)
            sentences.append(
                f"The bound is vacuous: {excess} orders of magnitude above the initial squared gradient norm."
            )
        if (printed := self.at_printed_stepsize()) != self.text("bound"):
            sentences.append(f"At the stepsize as rounded here, the bound is {printed}.")
        return " ".join([*sentences, *self.remarks()])

    def blocks(self) -> list[Block]:
        return self._alone().blocks()

    def as_dict(self) -> dict[str, Any]:
        return self._alone().as_dict()

    def _alone(self) -> Answer:
        return Answer(self.setting, self.request, {self.theorem: self})

    def __repr__(self) -> str:
        if not self.guaranteed:
            return f"<{self.label}: no guarantee: {self.reason}>"
        return f"<{self.label}: alpha_bar = {self.text('alpha_bar')}, bound = {self.text('bound')}>"


@dataclass(frozen=True, repr=False, eq=False)
class Answer(Documented):
    """Several theorems' results for one question: ``answer["paper"]``, ``answer["sharp"]``.

    Other attributes, such as ``bound`` and ``label``, are those of the best result.
    """

    setting: Setting
    request: Request
    results: Mapping[str, Result]

    def __getitem__(self, theorem: str) -> Result:
        if theorem not in self.results:
            raise unknown("theorem", theorem, self.results)
        return self.results[theorem]

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") or name == "results":
            raise AttributeError(name)
        return getattr(self.best, name)

    def __iter__(self) -> Iterator[Result]:
        return iter(self.results.values())

    @property
    def guaranteed(self) -> bool:
        return any(result.guaranteed for result in self)

    @property
    def best(self) -> Result:
        """The result with the least bound, or for a horizon the least T."""
        answered = [result for result in self if result.guaranteed] or list(self)[-1:]
        return min(answered, key=lambda result: (result.T, result.bound))

    def as_dict(self) -> dict[str, Any]:
        inputs = {**self.setting.as_dict(), **self.request.as_dict(), "source": self.setting.source}
        return {"version": __version__, "inputs": inputs, "results": {r.theorem: r.fields() for r in self}}

    def blocks(self) -> list[Block]:
        rows: dict[str, list[Any]] = {
            "T": [result.T and str(result.T) for result in self],
            "alpha_bar": [result.text("alpha_bar") for result in self],
            "lr = alpha_bar/sqrt(T)": [result.text("alpha") for result in self],
            "beta2 = 1 - 1/T": [result.beta2 for result in self],
            **{name: [str(r.setting.values[name]) for r in self] for name in ("beta1", "eps", "v_init")},
            "height": [result.text("height") for result in self],
            "estimate" if self.setting.source == "fitted" else "bound": [r.text("bound") for r in self],
        }
        grid = [(name, *(cell or "-" for cell in cells)) for name, cells in rows.items() if any(cells)]
        return [
            *assumptions(self.setting),
            Paragraph(promise(self.setting.delta, self.request)),
            Grid(("", *self.results), grid),
            *(Paragraph(result.verdict()) for result in self),
        ]

    def __repr__(self) -> str:
        return "\n".join(map(repr, self))
