"""Phase retrieval: (z² - y)²/4, with y >= 0."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from flint import arb

from adambounds.arithmetic.backends import Backend, Value
from adambounds.arithmetic.exact import exact
from adambounds.errors import InputError
from adambounds.problems.descriptions import Constants
from adambounds.problems.models import proofs
from adambounds.problems.models.design import Design, dense
from adambounds.problems.models.enclosure import (
    LARGEST,
    Enclosure,
    Floats,
    largest_eigenvalue,
    least_multiple,
)
from adambounds.problems.models.loss import Loss, Training
from adambounds.problems.models.proofs import finite, upper
from adambounds.problems.models.reading import Targets, read_reals


@dataclass(frozen=True)
class PhaseRetrieval(Loss):
    title = "phase retrieval"

    def value(self, xp: Backend, z: Sequence[Value], y: Value) -> Value:
        residual = z[0] * z[0] - y
        return residual * residual * 0.25

    def slope(self, xp: Backend, z: Sequence[Value], y: Value) -> list[Value]:
        return [(z[0] * z[0] - y) * z[0]]

    def targets(self, y: object, n: int) -> Targets:
        return read_reals(y, n, nonnegative=True)

    def default_start(self, design: Design, targets: Targets) -> Floats:
        """The leading eigenvector of mean y x xᵀ, scaled to fit y, in six digits. From 0, no run moves."""
        _refuse_wide(design)
        sample = design.sample(20 * design.width)
        rows, y = design.rows(sample), targets.values[sample]
        if not abs(rows).max() <= LARGEST:
            return np.zeros(design.width)  # the survey will name the cell
        direction = np.linalg.eigh(dense(rows.T @ (rows * y[:, None])))[1][:, -1]
        direction *= np.sign(direction[np.argmax(abs(direction))])
        squares = (rows @ direction) ** 2
        point = direction * np.sqrt(np.nan_to_num(squares @ y / (squares @ squares), posinf=0))
        return np.array([float(f"{x:.6g}") for x in np.clip(point, -LARGEST, LARGEST)])

    def prove(self, training: Training) -> Constants:
        x = training
        _refuse_wide(x.design)
        seen, value, grad_norm = proofs.at_start(x, self, grams=2)
        gram, weighted = seen.grams
        if (inverse := least_multiple(Enclosure.of(np.eye(x.design.width)), gram[:-1, :-1])) == np.inf:
            raise InputError(
                "no constants are proved for phase retrieval unless the columns of X are linearly "
                "independent and not nearly dependent: drop or rescale some"
            )
        Y, M = upper(gram[-1, -1]).sqrt(), finite(largest_eigenvalue(weighted[:-1, :-1])).sqrt()
        curvature = proofs.hessian(3 * M * Y + x.l2, 3 * M * arb(inverse).root(3), "2/3")
        R2, least = arb(seen.lengths.max()), value.min(Y * Y / 4)  # f(0) is Y²/4
        n, signal = arb(x.design.n), upper(Enclosure.of(seen.lengths) * x.y)
        peak = R2 * (R2 * inverse).min(n.sqrt())  # max |x|² z² <= peak √(mean z⁴)
        noises = []
        for linear, steep in ((4 * peak * Y, 8 * peak), (4 * signal, 8 * R2 * n.sqrt())):
            noises += proofs.tangents(x.w * linear, x.w * steep, exact("3/2"), value, least)
        return proofs.constants(x, value, grad_norm, curvature, noises)


def _refuse_wide(design: Design) -> None:
    if not design.is_narrow:
        raise InputError(
            f"X.shape = {design.values.shape}: the proof for phase retrieval needs linearly independent "
            f"columns, and for this much data can show that for at most {design.gram_size} of them"
        )
