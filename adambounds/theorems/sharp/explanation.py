"""Where a certificate's bound comes from: its factors, the shares of its budget, and its leading term."""

from flint import arb

from adambounds.arithmetic.balls import precision
from adambounds.document import Block, Grid, Math, Paragraph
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
_LEADING = Math(
    "(gap + L Z (alpha_bar s)^2/2) (sqrt(v_init + Q) + eps)/(alpha_bar sqrt(T))",
    r"\left(\mathrm{gap} + \frac{L Z \bar\alpha^2 s^2}{2}\right)"
    r"\frac{\sqrt{v_{\mathrm{init}} + Q} + \varepsilon}{\bar\alpha \sqrt{T}}",
)
_LEAST_LEADING = Math(
    "sqrt(2 L gap Z (v_init + Q)/T)", r"\sqrt{2 L \, \mathrm{gap} \, Z (v_{\mathrm{init}} + Q)/T}"
)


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
        costs = {"the initial gap": certificate.setting.gap.ball()} | {
            _COSTS[name]: x[name] for name in _COSTS
        }
        shares = [(label, informal(cost), f"{float(cost / x['D']):.1%}") for label, cost in costs.items()]
        leading = _leading_term(certificate)
    product = [(name, informal(value), why) for name, value, why in factors(certificate)]
    numbers = [(name, str(value), _NUMBERS[name]) for name, value in certificate.numbers.items()]
    scales = [(name, informal(x[name]), why) for name, why in _SCALES.items()]
    blocks: list[Block] = [
        Paragraph(f"Route {certificate.route} {_ROUTES[certificate.route]}. The bound is the product of:"),
        Grid(("factor", "value", "meaning"), product),
        Grid(("part of D", "value", "share"), shares),
        Grid(("certificate", "value", "meaning"), numbers),
        Grid(("scale", "value", "meaning"), scales),
    ]
    if x["reach"] > 0.99:
        blocks.append(
            Paragraph("Condition 2 limits the stepsize: a larger one could step further than 1/Lp.")
        )
    return blocks + leading


def _leading_term(certificate: Certificate) -> list[Block]:
    """What is left of route joint when T grows: every cost but the curvature's vanishes."""
    setting, x = certificate.setting, evaluate(certificate, ("L", "sigma2_base", "Omega_max"))[0]
    given, e = setting.balls(), arb.const_e()
    gap, d, v_init, eps, T = (given[name] for name in ("gap", "d", "v_init", "eps", "T"))
    alpha_bar, tilt = certificate.alpha_bar.ball(), certificate.tilt.ball()
    variance = x["sigma2_base"] if setting.rho2 else x["sigma2_base"] + given["B"]
    mean_weight = (1 + tilt * (e - 1)) / (1 + tilt)
    Q = mean_weight * variance / given["delta"]
    Z, root = d * (e * Q / (x["Omega_max"] * d * v_init)).log1p(), (v_init + Q).sqrt()
    s = root / (root + eps)
    leading = (gap + x["L"] * Z * (alpha_bar * s) ** 2 / 2) * (root + eps) / (alpha_bar * T.sqrt())
    least = (2 * x["L"] * gap * Z / T).sqrt() * root
    rows = [
        ("leading term", leading, _LEADING),
        ("Q", Q, "w N/delta"),
        ("Z", Z, "d log(1 + e Q/(W d v_init))"),
        ("s", s, "sqrt(v_init + Q)/(sqrt(v_init + Q) + eps)"),
        ("L", x["L"], "L0 + Lp G_z^p" if setting.p else "L0 + Lp"),
        ("N", variance, "the variance at a stationary point" if setting.A or not setting.rho2 else "C"),
        ("w", mean_weight, "the mean weight, 1 without a tilt"),
        ("W", x["Omega_max"], "the largest weight, 1 without a tilt"),
    ]
    if not (setting.p or setting.A) and least > 0:  # otherwise L or N grows with alpha_bar
        rows.insert(1, ("at the best alpha_bar", least, _LEAST_LEADING))
    limit = (
        "If T grows and all else is fixed, momentum costs ever less, and the ratio of route "
        "joint's bound to this leading term tends to 1. The term itself is not a guarantee."
    )
    table = Grid(("as T grows", "value", "formula"), [(name, informal(x), how) for name, x, how in rows])
    return [Paragraph(limit), table]
