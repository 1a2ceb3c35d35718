"""The proved constants of each model. docs/constants.md derives every line.

The data enter through enclosures, and the scalars are Arb balls around upper bounds. Throughout, Q is the
mean over rows of the squared gradient of the loss, and a minibatch has a variance of at most w Q.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from flint import arb

from adambounds.arithmetic.exact import Exact, exact
from adambounds.errors import InputError
from adambounds.problems.conversions import Keywords, rounded_up, smoothness
from adambounds.problems.descriptions import Constants, Hessian
from adambounds.problems.models.design import Design
from adambounds.problems.models.direction import margins
from adambounds.problems.models.enclosure import Enclosure, Floats, least_multiple
from adambounds.problems.models.losses import LOSSES
from adambounds.problems.models.survey import Survey, survey

LOGISTIC_RATIO = "0.408"
"""At least the supremum of slope² / loss for the logistic loss."""

_HEIGHTS = (1.25, 2, 3, 5)  # multiples of the initial gap at which a noise bound may be made tight
_SPLITS = (1 / 64, 1 / 4, 1, 4, 32)  # the t of (a + b)² <= (1 + t) a² + (1 + 1/t) b²


class Inputs(NamedTuple):
    design: Design
    y: Floats
    start: Floats
    l2: float
    w: arb

    def survey(self, loss: str | None, grams: int) -> Survey:
        return survey(self.design, self.y, LOSSES[loss] if loss else None, self.start, grams)


def logistic(x: Inputs) -> Constants:
    seen = x.survey("logistic", grams=1)
    value, slope = _at_start(x, seen)
    L = _finite(least_multiple(seen.grams[0][:-1, :-1])) / 4 + x.l2
    gap = _convex_gap(x, value, slope)
    A = x.w * arb(LOGISTIC_RATIO) * seen.lengths.max()
    noises = [_noise(C=x.w * _mean(seen.lengths)), _noise(A=A, C=A * value.min(arb(2).log()))]
    return _constants(x, gap, slope, _hessian(L), noises)


def least_squares(x: Inputs) -> Constants:
    seen = x.survey(None, grams=2)
    gram, weighted = seen.grams
    hessian = gram[:-1, :-1] + x.l2 * np.eye(x.design.d)

    def at(theta: Floats) -> tuple[arb, Enclosure, arb]:
        """f, its gradient, and the gap, which is half of gradientᵀ hessian⁻¹ gradient."""
        image = gram @ np.append(theta, -1)
        value = (_upper(image @ np.append(theta, -1)) + x.l2 * _squared(theta)) / 2
        gradient = image[:-1] + Enclosure.of(theta) * x.l2
        newton = least_multiple(gradient[:, None] * gradient, hessian)
        return value, gradient, value.min(arb(newton / 2)) if newton < np.inf else value

    scale = 1 / np.sqrt(hessian.upper.diagonal())
    solved = np.linalg.lstsq(hessian.middle * scale * scale[:, None], gram.middle[:-1, -1] * scale)[0] * scale
    (value, gradient, gap), (best, _, excess) = at(x.start), at(solved)
    A = 2 * x.w * seen.lengths.max()
    noises = [_noise(A=A, C=A * best.min(value))]
    if (kappa := least_multiple(weighted[:-1, :-1], hessian)) < np.inf:
        # √Q is a seminorm in theta: from theta to the minimiser, and from there to the solved point
        residual = weighted @ np.append(solved, -1) @ np.append(solved, -1)
        floor = _upper(residual).sqrt() + (2 * kappa * excess).sqrt()
        for height in _HEIGHTS:
            t = (floor / (2 * kappa * height * gap).sqrt()).mid()
            noises.append(_noise(A=2 * x.w * (1 + t) * kappa, C=x.w * (1 + 1 / t) * floor**2))
        if (steepness := least_multiple(weighted[:-1, :-1], hessian @ hessian)) < np.inf:
            for t in map(arb, _SPLITS):
                noises.append(_noise(B=1 + x.w * (1 + t) * steepness, C=x.w * (1 + 1 / t) * floor**2))
    return _constants(x, gap, _squared(gradient).sqrt(), _hessian(_finite(least_multiple(hessian))), noises)


def poisson(x: Inputs) -> Constants:
    return _exponential_family(x, "poisson", np.ones(x.design.n), x.y)


def exponential(x: Inputs) -> Constants:
    """The Poisson loss of the rows -y x with counts of 0."""
    return _exponential_family(x, "exponential", -x.y, np.zeros(x.design.n))


def _exponential_family(x: Inputs, loss: str, signs: Floats, counts: Floats) -> Constants:
    seen = x.survey(loss, grams=0)
    value, slope = _at_start(x, seen)
    if (margin := margins(x.design, signs, seen.lengths)) is None:
        raise InputError(
            "no constants are proved for Poisson regression unless the rows lie on one side of a plane "
            "through 0: add an intercept"
            if loss == "poisson"
            else "no constants are proved for the exponential loss unless the classes are separable, "
            "and no separating plane was found: use logistic regression"
        )
    # mean(exp(z) margin) <= k |grad f| + c, and the ridge's pull is bounded by strong convexity
    k, c = 1, _upper((margin * counts).mean())
    if x.l2:
        k, c = 2, c + slope + x.l2 * _squared(x.start).sqrt()
    inverse = Enclosure.of(1 / margin.lower)  # the next product's radius covers this rounding too
    kappa, R2 = _upper(inverse * seen.lengths), arb(seen.lengths.max())
    Lp = R2.sqrt() / (R2.sqrt() / (k * kappa)).log1p()
    gap, weighted = _convex_gap(x, value, slope), Enclosure.of(seen.lengths) * counts
    # Without counts the slope is the loss itself, and without a ridge as well, f* is 0.
    steep, least = (4, value) if counts.any() else (1, value if x.l2 else arb(0))
    noises = _tangents(4 * x.w * _upper(weighted), steep * x.w * R2 * x.design.n, exact(2), gap, least)
    K = x.w * x.design.n * _upper(inverse * inverse * seen.lengths)
    signal = _upper((weighted * counts).mean())
    for t in map(arb, _SPLITS):
        noises.append(_noise(B=1 + K * (1 + t) * k * k, C=K * (1 + 1 / t) * c * c + x.w * signal))
    return _constants(x, gap, slope, smoothness(c * Lp / k + x.l2, Lp, 1), noises)


def phase_retrieval(x: Inputs) -> Constants:
    seen = x.survey("phase_retrieval", grams=2)
    value, slope = _at_start(x, seen)
    gram, weighted = seen.grams
    if (inverse := least_multiple(Enclosure.of(np.eye(x.design.d)), gram[:-1, :-1])) == np.inf:
        raise InputError(
            "no constants are proved for phase retrieval unless the columns of X are linearly independent "
            "and not nearly dependent: drop or rescale some"
        )
    Y, M = _upper(gram[-1, -1]).sqrt(), _finite(least_multiple(weighted[:-1, :-1])).sqrt()
    hessian = _hessian(3 * M * Y + x.l2, 3 * M * arb(inverse).root(3), "2/3")
    R2, least = arb(seen.lengths.max()), value.min(Y * Y / 4)  # f(0) is Y²/4
    n, signal = arb(x.design.n), _upper(Enclosure.of(seen.lengths) * x.y)
    peak = R2 * (R2 * inverse).min(n.sqrt())  # max |x|² z² <= peak √(mean z⁴)
    noises = [
        noise
        for linear, steep in ((4 * peak * Y, 8 * peak), (4 * signal, 8 * R2 * n.sqrt()))
        for noise in _tangents(x.w * linear, x.w * steep, exact("3/2"), value, least)
    ]
    return _constants(x, value, slope, hessian, noises)


PROOFS: dict[str, Callable[[Inputs], Constants]] = {
    proof.__name__: proof for proof in (logistic, least_squares, poisson, exponential, phase_retrieval)
}


def _tangents(linear: arb, steep: arb, rho: Exact, gap: arb, least: arb) -> list[Keywords]:
    """Bounds A gap^rho + C on linear f + steep f^rho, where f <= gap + least, each tight at one height.

    As a function of gap^rho that expression is concave, so it lies below each of its tangents.
    """
    power, noises = rho.ball(), []
    for height in _HEIGHTS:
        u = (height * gap).mid()
        A = (linear / power + steep * (u + least) ** (power - 1)) / u ** (power - 1)
        C = linear * (u * (1 - 1 / power) + least) + steep * (u + least) ** (power - 1) * least
        noises.append(_noise(A=A, C=C) | {"rho1": rho})
    return noises


def _at_start(x: Inputs, seen: Survey) -> tuple[arb, arb]:
    """Upper bounds on f and on |grad f|."""
    gradient = seen.gradient + Enclosure.of(x.start) * x.l2
    return _upper(seen.loss) + x.l2 * _squared(x.start) / 2, _squared(gradient).sqrt()


def _convex_gap(x: Inputs, value: arb, slope: arb) -> arb:
    return value.min(slope * slope / (2 * x.l2)) if x.l2 else value


def _noise(A: arb | int = 0, B: arb | int = 1, C: arb | int = 0) -> Keywords:
    return rounded_up(A=A, B=B, C=C) | {"rho1": exact(1), "rho2": exact(2)}


def _hessian(a: arb, b: arb | int = 0, p: str = "0") -> Hessian:
    return Hessian(**rounded_up(a=a, b=b), p=exact(p))


def _constants(
    x: Inputs, gap: arb, slope: arb, curvature: Hessian | Keywords, noises: list[Keywords]
) -> Constants:
    return Constants(
        curvature, tuple(noises), rounded_up(gap=gap, grad_norm=slope) | {"d": exact(x.design.d)}
    )


def _finite(bound: float) -> arb:
    if not np.isfinite(bound):
        raise InputError("the objective overflows float64: standardise the data, or start nearer to 0")
    return arb(bound)


def _upper(values: Enclosure) -> arb:
    """A positive number above all the values."""
    return _finite(float(np.maximum(values.upper.max(), 1e-150)))


def _mean(values: Floats) -> arb:
    return _upper(Enclosure.of(values).mean())


def _squared(vector: Enclosure | Floats) -> arb:
    return _upper(Enclosure.of(vector) @ vector)
