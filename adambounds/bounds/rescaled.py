"""A result for F(x) = k f(s x), read as one for f. For Algorithm 1 the two are the very same run."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, Self

from flint import arb

from adambounds.arithmetic.exact import Exact, exact
from adambounds.arithmetic.rounding import round_up
from adambounds.problems.conversions import Keywords, rescaled
from adambounds.setting import Setting
from adambounds.theorems.request import Request
from adambounds.theorems.result import Result
from adambounds.theorems.theorem import Theorem
from adambounds.theorems.values import STEPSIZES


@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class Rescaled(Result):
    """A result for f, read off ``inner``, which is the theorem's result for F(x) = k f(s x)."""

    inner: Result
    k: Exact
    s: Exact

    def at_printed_stepsize(self) -> str | None:
        """As s is a power of ten, the printed stepsize is that of ``inner``."""
        inner = self.inner.at_printed_stepsize()
        return inner and str(round_up(exact(inner) / (self.k * self.s) ** 2, self.request.digits))

    @classmethod
    def of(
        cls, theorem: Theorem, own: Setting, request: Request, constants: Keywords, k: Exact, s: Exact
    ) -> Self:
        """``own`` and ``request`` are about f, and ``constants`` are those of k f(s x)."""
        choices = {name: own.parameters[name] for name in ("T", "delta", "beta1", "eps", "v_init")}
        stepsizes: dict[str, Any] = {n: x / s for n, x in request.numbers.items() if n in STEPSIZES}
        setting = Setting(**rescaled(choices, k, s) | constants, source=own.source)
        inner = theorem.ask(setting, replace(request, **stepsizes))
        tuned = {name: inner.setting.parameters[name] for name in ("beta1", "v_init")}
        own = own.replace(**rescaled(tuned, 1 / k, 1 / s))
        request = replace(request, digits=inner.request.digits)
        values = _values(inner, k, s) if inner.guaranteed else {}
        return cls(inner.identity, inner.claim, own, request, values, inner.reason, inner=inner, k=k, s=s)


def _values(inner: Result, k: Exact, s: Exact) -> Mapping[str, arb | Exact]:
    values: dict[str, arb | Exact] = {}
    with inner.precision():
        for name, factor in {"alpha_bar": s, "alpha": s, "bound": (k * s) ** -2}.items():
            value = inner.rational(name)
            values[name] = inner.ball(name) * factor.ball() if value is None else value * factor
        if "height" in inner.values:  # it bounds F - F* + 1
            values["height"] = (inner.ball("height") - 1) / k.ball() + 1
    return values
