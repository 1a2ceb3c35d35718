"""The sentences that every answer shares."""

from flint import arb

from adambounds.arithmetic.balls import precision
from adambounds.arithmetic.exact import Exact
from adambounds.arithmetic.rounding import DOWN, UP, rounded_text
from adambounds.document import Block, Grid, Paragraph
from adambounds.setting import Setting, variance_hint
from adambounds.theorems.request import Request

ORIGINS = {"paper": "the paper's result", "sharp": "this project's result, not peer reviewed"}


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
    return f"{coefficient} " * (coefficient != 1) + base + f"^{power}" * (exponent != 1)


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
    hint = variance_hint(s.values)
    return [Grid(("", f"assumed ({s.source} constants)"), rows), *[Paragraph(hint)] * bool(hint)]


def promise(delta: Exact | str, request: Request, *, height: bool = True) -> str:
    """What the numbers mean."""
    statistic = "(1/T) sum_{t<T} |grad f(theta_t)|^2"
    claim = (
        f"E {statistic} <= bound"
        if request.criterion == "expectation"
        else f"with probability at least 1 - {delta}, {statistic} <= bound"
        + " and f(z_t) - f* + 1 <= height" * height
    )
    goal = f" T is the least horizon found with bound <= {request.target}." if request.target else ""
    return f"For Algorithm 1 (Adam without bias correction, v starting at v_init): {claim}.{goal}"
