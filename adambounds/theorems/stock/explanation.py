"""Where a stock bound comes from: its factors, the parts of its budget, and the floor under it."""

from flint import arb

from adambounds.arithmetic.balls import precision
from adambounds.arithmetic.exact import complement, exact
from adambounds.document import Block, Grid, Paragraph
from adambounds.theorems.certificate import Certificate
from adambounds.theorems.checker import evaluate
from adambounds.theorems.search import search_bits
from adambounds.theorems.stock.search import Question, certify
from adambounds.theorems.stock.statement import METHODS
from adambounds.theorems.wording import informal

_METHODS = {
    "passive": "treats momentum as a filter that gives back no more energy than it receives",
    "passive-square": "treats momentum as a passive filter, and uses the limit on each coordinate's gradient",
    "small-eps": "compares each step with one whose denominator is known in advance",
    "large-eps": "treats Adam as SGD with momentum, perturbed by the denominator",
}
_FACTORS = {
    "D": "the budget: all the descent that the run can need",
    "1/(sum of lr)": "one over the sum of the learning rates",
    "denominator": "about the size of sqrt(v) + eps, by which a step is divided",
}
_PARTS = {
    "start": "the start: the initial gap, and any cost of the first steps",
    "noise": "noise: a sample shrinks its own step",
    "curvature": "curvature: steps that overshoot",
    "inertia": "momentum: its lag, and changes of the rate",
    "chance": "chance: the fluctuation of the descent",
}


def _values(certificate: Certificate, *names: str) -> dict[str, arb]:
    """Those of ``names`` that the route defines."""
    with precision(search_bits(certificate.setting)):
        defined = certificate.statement.formulas.program.names
        return evaluate(certificate, tuple(name for name in names if name in defined))[0]


def factors(certificate: Certificate) -> dict[str, arb]:
    rates = _values(certificate, "A1")["A1"]
    with precision(128):
        budget, bound = certificate.D.ball(), certificate.S.ball()
        return dict(zip(_FACTORS, (budget, 1 / rates, bound * rates / budget), strict=True))


def explanation(certificate: Certificate) -> list[Block]:
    """For information: only the certificate's own numbers are exact."""
    product, parts = factors(certificate), _values(certificate, *_PARTS)
    with precision(128):
        shares = [
            (_PARTS[k], informal(x), f"{float(x / product['D']):.1%}") for k, x in parts.items() if x > 0
        ]
    method = _METHODS[METHODS[certificate.statement]]
    return [
        Paragraph(f"Route {certificate.route} {method}. The bound is the product of:"),
        Grid(("factor", "value", "meaning"), [(k, informal(x), _FACTORS[k]) for k, x in product.items()]),
        Grid(("part of D", "value", "share"), shares),
        *_floor(certificate),
    ]


def _floor(certificate: Certificate) -> list[Block]:
    """Certified bounds at this horizon and at a far longer one, as the hyperparameters change."""
    setting, choices = certificate.setting, certificate.choices
    if (schedule := choices.get("schedule")) and schedule.factors:
        return [Paragraph("A listed schedule fixes the horizon. Ask about a named one to see the floor.")]
    statements = [each for each in METHODS if each.claim == certificate.statement.claim]
    slower = {"lr": choices["lr"] / 10}
    longer = {"beta2": complement(complement(choices["beta2"], "beta2") / 10, "beta2")}
    changes = {"nothing": {}, "lr / 10": slower, "(1 - beta2) / 10": longer, "both": slower | longer}
    endless = setting.replace(T=max(exact("1e24"), setting.values["T"] * 10**12))

    def bound(question: Question) -> str:
        if not (check := certify(statements, question, 3)):
            return "none"
        is_vacuous = setting.steepest_start**2 <= check.certificate.S
        return f"{check.certificate.S}, vacuous" if is_vacuous else str(check.certificate.S)

    rows = [
        (name, *(bound(Question(horizon, {**choices, **change})) for horizon in (setting, endless)))
        for name, change in changes.items()
    ]
    text = (
        f"A fixed lr and beta2 put a floor under the bound, which no T removes: see T = {endless.T}. "
        "It falls as lr and 1 - beta2 shrink together, and with less noise, as in a larger batch."
    )
    if rows[0][-1] == "none":
        text = f"At this lr a very long run, of T = {endless.T}, has no certificate: f may climb too far."
    return [Paragraph(text), Grid(("change", f"bound at T = {setting.T}", "floor"), rows)]
