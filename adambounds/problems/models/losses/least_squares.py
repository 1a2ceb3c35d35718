"""Least squares: (z - y)²/2."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from flint import arb

from adambounds.arithmetic.backends import Backend, Value
from adambounds.problems.descriptions import Constants
from adambounds.problems.models import proofs
from adambounds.problems.models.enclosure import LARGEST, Enclosure, Floats, least_multiple
from adambounds.problems.models.loss import Loss, Training
from adambounds.problems.models.proofs import noise, squared, upper
from adambounds.problems.models.survey import survey

_SOLVER_STEPS = 10


@dataclass(frozen=True)
class LeastSquares(Loss):
    title = "least squares"

    def value(self, xp: Backend, z: Sequence[Value], y: Value) -> Value:
        residual = z[0] - y
        return residual * residual * 0.5

    def slope(self, xp: Backend, z: Sequence[Value], y: Value) -> list[Value]:
        return [z[0] - y]

    def prove(self, training: Training) -> Constants:
        return _from_grams(training) if training.design.is_narrow else _from_products(training, self)


def _from_products(x: Training, loss: Loss) -> Constants:
    """Without XᵀX. A few steps of a solver give a low value of f, which bounds f*."""
    from scipy.sparse.linalg import lsqr

    first = proofs.at_start(x, loss)
    damping = float((x.l2 * x.design.n).sqrt())
    solved = lsqr(x.design.matrix, x.y, damp=damping, iter_lim=_SOLVER_STEPS)[0]
    least = first.value
    if (abs(solved) <= LARGEST).all():
        least = least.min(proofs.at_start(x._replace(start=solved), loss).value)
    A = 2 * x.w * first.seen.lengths.max()
    curvature = proofs.hessian(proofs.gram_norm(x, first.seen) + x.l2)
    return proofs.constants(x, first.convex_gap(x), first.grad_norm, curvature, [noise(A=A, C=A * least)])


def _from_grams(x: Training) -> Constants:
    seen = survey(x.design, x.y, None, x.start, grams=2)
    gram, weighted = seen.grams
    hessian = gram[:-1, :-1] + x.ridge_gradient(np.eye(x.design.width))

    def at(theta: Floats) -> tuple[arb, Enclosure, arb]:
        """f, its gradient, and the gap, which is half of gradientᵀ hessian⁻¹ gradient."""
        image = gram @ np.append(theta, -1)
        value = (upper(image @ np.append(theta, -1)) + x.l2 * squared(theta)) / 2
        gradient = image[:-1] + x.ridge_gradient(theta)
        newton = least_multiple(gradient[:, None] * gradient, hessian)
        return value, gradient, value.min(arb(newton / 2)) if newton < np.inf else value

    scale = 1 / np.sqrt(hessian.upper.diagonal())
    solved = np.linalg.lstsq(hessian.middle * scale * scale[:, None], gram.middle[:-1, -1] * scale)[0] * scale
    (value, gradient, gap), (best, _, excess) = at(x.start), at(solved)
    A = 2 * x.w * seen.lengths.max()
    noises = [noise(A=A, C=A * best.min(value))]
    if (kappa := least_multiple(weighted[:-1, :-1], hessian)) < np.inf:
        # √Q is a seminorm in theta: from theta to the minimiser, and from there to the solved point
        residual = weighted @ np.append(solved, -1) @ np.append(solved, -1)
        floor = upper(residual).sqrt() + (2 * kappa * excess).sqrt()
        for height in proofs.HEIGHTS:
            t = (floor / (2 * kappa * height * gap).sqrt()).mid()
            noises.append(noise(A=2 * x.w * (1 + t) * kappa, C=x.w * (1 + 1 / t) * floor**2))
        if (steepness := least_multiple(weighted[:-1, :-1], hessian @ hessian)) < np.inf:
            for t in map(arb, proofs.SPLITS):
                noises.append(noise(B=1 + x.w * (1 + t) * steepness, C=x.w * (1 + 1 / t) * floor**2))
    curvature = proofs.hessian(proofs.gram_norm(x, seen) + x.l2)
    return proofs.constants(x, gap, squared(gradient).sqrt(), curvature, noises)
