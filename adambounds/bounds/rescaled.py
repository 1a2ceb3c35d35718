"""A result for F(x) = k f(s x), read as one for f. For Algorithm 1 the two are the very same run."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from flint import arb

from adambounds.arithmetic.balls import bits_for, precision
from adambounds.arithmetic.exact import Exact, exact
from adambounds.arithmetic.rounding import round_up
from adambounds.problems.conversions import rescaled
from adambounds.setting import Setting
from adambounds.theorems.request import Request
from adambounds.theorems.result import Result


@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class Rescaled(Result):
    """A result for f, read off ``inner``, which is the theorem's result for F(x) = k f(s x)."""

    inner: Result
    k: Exact
    s: Exact

    @property
    def statement(self) -> str:
        return self.inner.statement

    def details(self) -> dict[str, Any]:
        rescaled = {"k": str(self.k), "s": str(self.s), **self.inner.as_dict()}
        return {"bound_at_printed_stepsize": self.at_printed_stepsize(), "rescaled": rescaled}

    def at_printed_stepsize(self) -> str | None:
        """As s is a power of ten, the printed stepsize is that of ``inner``."""
        inner = self.inner.at_printed_stepsize()
        return inner and str(round_up(exact(inner) / (self.k * self.s) ** 2, self.request.digits))

    def remarks(self) -> list[str]:
        return [
            f"The theorem was applied to the same run on {self.k} f({self.s} x), which has the setting "
            f"{self.inner.setting!r}. All other numbers are in the units of f."
        ]


def in_own_units(inner: Result, own: Setting, request: Request, k: Exact, s: Exact) -> Rescaled:
    """``own`` and ``request`` are about f, and ``inner`` answers their images for k f(s x)."""
    chosen = {name: inner.setting.values[name] for name in ("beta1", "v_init")}
    setting = own.replace(**rescaled(chosen, 1 / k, 1 / s))
    values = _values(inner, k, s) if inner.guaranteed else {}
    return Rescaled(
        inner.identity, inner.claim, setting, request, values, inner.reason, inner=inner, k=k, s=s
    )


def _values(inner: Result, k: Exact, s: Exact) -> Mapping[str, arb | Exact]:
    values: dict[str, arb | Exact] = {}
    with precision(bits_for(inner.request.digits) + 64):
        for name, factor in {"alpha_bar": s, "alpha": s, "bound": (k * s) ** -2}.items():
            value = inner.rational(name)
            values[name] = inner.ball(name) * factor.ball() if value is None else value * factor
        if "height" in inner.values:  # it bounds F - F* + 1
            values["height"] = (inner.ball("height") - 1) / k.ball() + 1
    return values
