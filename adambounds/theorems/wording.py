"""How results are shown: the sentences, the grid and the JSON that every answer shares."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

from flint import arb

from adambounds.arithmetic.balls import precision
from adambounds.arithmetic.exact import Exact
from adambounds.arithmetic.rounding import DOWN, UP, rounded_text
from adambounds.document import Block, Grid, Paragraph, assignments
from adambounds.setting import BY_COORDINATE, Setting, variance_hint
from adambounds.theorems.claims import Claim, Family
from adambounds.theorems.request import Request
from adambounds.theorems.values import HEADLINE
from adambounds.version import __version__

if TYPE_CHECKING:
    from adambounds.theorems.result import Result


def informal(ball: arb) -> str:
    """A few digits of a number that is shown for information."""
    return rounded_text(ball, 5, UP) if ball > 0 else "0"


def orders(ratio: arb) -> str:
    """The base-10 logarithm of a ratio, to two decimals, for information."""
    with precision(400):
        size = ratio.mid().log() / arb.const_log10()
    if size.is_zero():
        return "0"
    if abs(size) < 0.01:
        return "<0.01"
    if abs(size) < 1e12:
        return f"{float(size):,.2f}"
    return rounded_text(size, 6, DOWN if size > 0 else UP)


def _term(coefficient: Exact, base: str, exponent: Exact) -> str:
    power = str(exponent) if str(exponent).replace(".", "").isdigit() else f"({exponent})"
    if not coefficient or not exponent:
        return str(coefficient) if coefficient else ""
    term = base if exponent == 1 else f"{base}^{power}"
    return term if coefficient == 1 else f"{coefficient} {term}"


def assumptions(setting: Setting) -> list[Block]:
    """Assumptions 3.1 to 3.3 with the user's numbers."""
    s = setting
    moments = [_term(s.A, "(f(x) - f*)", s.rho1), _term(s.B, "|grad f(x)|", s.rho2), str(s.C) if s.C else ""]
    curvature = f"{s.L0} + {_term(s.Lp, '|grad f(x)|', s.p)}"
    grad_norm = s.grad_norm if s.grad_norm_given else f"{rounded_text(s.grad_norm, 6, UP)} (from the gap)"
    rows = [
        ("smoothness", f"|grad f(x) - grad f(y)| <= ({curvature}) |x - y| if |x - y| <= {1 / s.Lp}"),
        ("noise", f"E g = grad f(x) and E|g|^2 <= {' + '.join(filter(None, moments)) or 0}"),
        ("start", f"f - f* <= {s.gap} and |grad f| <= {grad_norm}, in dimension {s.d}"),
    ]
    if extra := {name: s.values[name] for name in BY_COORDINATE if name in s.values}:
        rows.append(("coordinates", assignments(extra)))
    grid, hint = Grid(("", f"assumed ({s.source} constants)"), rows), variance_hint(s.values)
    return [grid, Paragraph(hint)] if hint else [grid]


def promise(
    family: Family, options: Mapping[str, Any], claim: Claim, delta: Exact | str, *, height: bool = False
) -> str:
    """What the numbers mean. ``options`` are those of ``bound``, or a certificate's choices."""
    name, description = family.named(options)
    also = f" and f({family.height_at}) - f* + 1 <= height" if height else ""
    return f"For {name} ({description}): {claim.inequality(delta)}{also}."


def hyperparameters(result: Result) -> dict[str, str | None]:
    """The learning rate as it is printed, and all else that picks the algorithm out of its family."""
    return {"lr": result.text("lr"), **result.identity.family.settings(result)}


def comparable(results: Iterable[Result]) -> list[list[Result]]:
    """The results in groups that share their family of algorithms and their claim."""
    groups: dict[tuple[str, Claim], list[Result]] = {}
    for result in results:
        groups.setdefault((result.identity.family.name, result.claim), []).append(result)
    return list(groups.values())


def blocks(setting: Setting, results: Sequence[Result]) -> list[Block]:
    return [
        *assumptions(setting),
        *(block for group in comparable(results) for block in _side_by_side(group)),
    ]


def _side_by_side(results: Sequence[Result]) -> list[Block]:
    first = results[0]
    family, target = first.identity.family, first.request.target
    columns = [
        {
            **{name: result.text(name) for name in ("T", *family.stepsizes)},
            **family.settings(result),
            "height": result.text("height"),
            "estimate" if result.setting.source == "fitted" else "bound": result.text("bound"),
        }
        for result in results
    ]
    rows = [
        (family.labels.get(name, name), *(column.get(name) or "-" for column in columns))
        for name in dict.fromkeys(name for column in columns for name in column)
        if any(column.get(name) for column in columns)
    ]
    if any(result.vacuous for result in results):  # in the grid too, which is exported and copied alone
        rows.append(("vacuous", *({True: "yes", False: "no", None: "-"}[r.vacuous] for r in results)))
    height = any(column["height"] for column in columns)
    claim = promise(family, first.request.options, first.claim, first.setting.delta, height=height)
    goal = f" T is the least horizon found with bound <= {target}." if target else ""
    return [
        Paragraph(claim + goal),
        *([Grid(("", *(result.theorem for result in results)), rows)] if rows else []),
        *(Paragraph(" ".join([verdict(result), *result.advice()])) for result in results),
    ]


def verdict(result: Result) -> str:
    sentences, start = [f"{result.theorem}: {result.label}."], result.setting.steepest_start
    if not result.guaranteed:
        sentences.append(f"No guarantee: {result.reason.rstrip('.')}.")
    elif result.vacuous and not start:
        sentences.append("The bound is vacuous: the initial gradient is already 0.")
    elif result.vacuous:
        with precision(128):
            excess = orders(result.ball("bound") / start.ball() ** 2)
        sentences.append(
            f"The bound is vacuous: {excess} orders of magnitude above the initial squared gradient norm."
        )
    if (printed := result.at_printed_stepsize()) != result.text("bound"):
        sentences.append(f"At the stepsize as rounded here, the bound is {printed}.")
    return " ".join([*sentences, *result.remarks()])


def bound_text(result: Result) -> str:
    """The bound for running text, with the word that must go with a vacuous one."""
    return f"{result.text('bound')}, vacuous" if result.vacuous else str(result.text("bound"))


def summary(result: Result) -> str:
    if not result.guaranteed:
        return f"<{result.label}: no guarantee: {result.reason}>"
    solved = ("T",) if result.request.target else ()
    stepsize = "alpha_bar" if "alpha_bar" in result.values else "lr"
    chosen = {name: result.text(name) for name in (*solved, stepsize, *result.request.tune)}
    bound = bound_text(result)
    if (printed := result.at_printed_stepsize()) != result.text("bound"):
        bound += f" ({printed} at the stepsize as rounded)"
    return f"<{result.label}: {assignments(chosen)}, bound = {bound}, on {result.claim}>"


def subject(result: Result) -> dict[str, str]:
    """What a bound is about, for JSON."""
    return {
        "algorithm": (result.algorithm or result.identity.family).name,
        "statistic": result.claim.statistic.name,
        "criterion": result.claim.criterion,
    }


def fields(result: Result) -> dict[str, Any]:
    return {
        "label": result.label,
        "guaranteed": result.guaranteed,
        "reason": result.reason or None,
        "T": result.text("T"),
        **{name: result.text(name, scientific=True) for name in HEADLINE},
        **result.identity.family.settings(result),
        "vacuous": result.vacuous,
        **subject(result),
        "certificate": result.certificate and result.certificate.as_dict(),
        **result.details(),
    }


def shared_criterion(claims: Iterable[Claim]) -> str | None:
    criteria = {claim.criterion for claim in claims}
    return criteria.pop() if len(criteria) == 1 else None


def data(setting: Setting, request: Request, results: Sequence[Result]) -> dict[str, Any]:
    inputs = {**setting.as_dict(), **request.as_dict(), "source": setting.source}
    inputs["criterion"] = shared_criterion(result.claim for result in results)
    found = {result.theorem: fields(result) | {"advice": result.advice()} for result in results}
    return {"version": __version__, "inputs": inputs, "results": found}
