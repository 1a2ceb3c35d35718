"""Where a certificate's bound comes from: its factors, the shares of its budget, and its conditions."""

from __future__ import annotations

from flint import arb

from adambounds.arithmetic.balls import precision
from adambounds.document import Block, Grid, Paragraph
from adambounds.theorems.certificate import Certificate
from adambounds.theorems.checker import evaluate
from adambounds.theorems.wording import informal

_ROUTES = {
    "basic": "pays for momentum on every path, and bounds the noise by two separate events",
    "joint": "pays for momentum in the mean, and bounds all the noise by one event",
    "logarithmic": "depends on v_init only through its logarithm, and needs no limit on the gradient",
}
_COSTS = {
    "curvature": "curvature: steps that noise makes overshoot",
    "inertia": "momentum: its lag, and the changing denominator",
    "noise": "noise: bias and fluctuation of the descent",
}
_SCALES = {
    "G": "bounds the gradient norm at theta_t",
    "L": "bounds the curvature",
    "sigma2": "bounds the variance",
    "Z": "bounds the normalised energy, sum_t |g_t|^2/(T v_t)",
    "D_theta": "bounds f(theta_t) - f*",
}
_NUMBERS = {
    "G_z": "bounds the gradient norm at z_t",
    "Q": "bounds a weighted average of |g_t|^2",
    "S": "bounds the average squared gradient",
    "delta1": "the part of delta spent on Q",
    "eta": "a share of the descent given up to noise",
    "eta_prime": "a second such share",
    "tilt": "how much more Q counts late samples, and those taken at high curvature",
}


def factors(certificate: Certificate) -> list[tuple[str, arb, str]]:
    """The name, the value and the meaning of each."""
    with precision(1024):
        x, v = evaluate(certificate, ("D", "c", "a1", "S_needed"))[0], certificate.setting.balls()
        denominator, steps = x["a1"] + v["eps"], certificate.alpha_bar.ball() * v["T"].sqrt()
        found = [
            ("D", x["D"], "the budget: all the descent that the run can need"),
            ("sqrt(v_init + Q) + eps", denominator, "the largest denominator of a step"),
            ("1/c", 1 / x["c"], "for the share of the descent that is given up"),
            ("1/(alpha_bar sqrt(T))", 1 / steps, "one over the sum of the learning rates"),
        ]
        if certificate.route != "basic":
            rest = x["S_needed"] * x["c"] * steps / (x["D"] * denominator)
            why = "D and Q cannot both be reached" if certificate.route == "joint" else "one more sample in v"
            found.append(("the route's factor", rest, why))
    return found


def explanation(certificate: Certificate) -> list[Block]:
    """For information: only the certificate's own numbers are exact."""
    with precision(1024):
        x = evaluate(certificate, ("D", "reach", *_COSTS, *_SCALES))[0]
        costs = [
            ("the initial gap", certificate.setting.gap.ball()),
            *((label, x[name]) for name, label in _COSTS.items()),
        ]
        shares = [(label, informal(cost), f"{float(cost / x['D']):.1%}") for label, cost in costs]
    numbers = [(name, str(value), _NUMBERS[name]) for name, value in certificate.numbers.items()]
    blocks: list[Block] = [
        Paragraph(f"Route {certificate.route} {_ROUTES[certificate.route]}. The bound is the product of:"),
        Grid(
            ("factor", "value", "meaning"),
            [(name, informal(value), why) for name, value, why in factors(certificate)],
        ),
        Grid(("part of D", "value", "share"), shares),
        Grid(("certificate", "value", "meaning"), numbers),
        Grid(
            ("scale", "value", "meaning"), [(name, informal(x[name]), why) for name, why in _SCALES.items()]
        ),
    ]
    if x["reach"] > 0.99:
        blocks.append(
            Paragraph("Condition 2 limits the stepsize: a larger one could step further than 1/Lp.")
        )
    return blocks
