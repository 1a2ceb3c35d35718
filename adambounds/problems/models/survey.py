"""One pass over the data, which encloses every sum that the constants need."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from adambounds.problems.models.design import Design
from adambounds.problems.models.enclosure import LARGEST, ULP, UNDERFLOW, Enclosure, Floats, enclose_gram
from adambounds.problems.models.losses import ENCLOSURES, Loss


class Survey(NamedTuple):
    """With u = (x, y) for each row, ``grams`` holds mean u uᵀ and then mean ``lengths`` u uᵀ, if asked."""

    lengths: Floats  # upper bounds on |x|², one for each row
    grams: list[Enclosure]
    loss: Enclosure  # the mean at the start, without the ridge term
    gradient: Enclosure


def survey(design: Design, y: Floats, loss: Loss | None, start: Floats, grams: int) -> Survey:
    """Without a ``loss``, the last two fields are 0."""
    n, d, error = design.n, design.d, design.depth * ULP
    lengths, totals = np.empty(n), np.zeros((grams, d + 1, d + 1))
    total_loss, gradient, gradient_error = Enclosure.of(0.0), np.zeros(d), 0.0
    reach = float(np.linalg.norm(start) + UNDERFLOW) * (d + 2) * ULP  # the error in z, for |x| = 1
    scratch = None
    for index, rows in design.blocks():
        lengths[index] = np.vecdot(rows, rows) * (1 + (d + 2) * ULP) + UNDERFLOW
        if not lengths[index].max() <= LARGEST**2:
            design.check(index)
        norms = np.sqrt(lengths[index])
        if grams:
            _add_gram(totals[0], rows, y[index])
        if loss:
            z = Enclosure(rows @ start, norms * reach)
            total_loss += loss.total(ENCLOSURES, z, y[index]).mean() * len(rows)
            slopes = loss.slope(ENCLOSURES, z, y[index])
            gradient += slopes.middle @ rows
            gradient_error += float(norms @ (slopes.radius + error * abs(slopes.middle)))
        if grams > 1:
            scratch = np.empty_like(rows) if scratch is None or len(scratch) != len(rows) else scratch
            _add_gram(totals[1], np.multiply(rows, norms[:, None], out=scratch), y[index] * norms)
    enclosed = [enclose_gram(total, design.depth) / n for total in totals]
    slack = np.full(d, gradient_error * (1 + error) + UNDERFLOW)
    return Survey(lengths, enclosed, total_loss / n, Enclosure(gradient, slack) / n)


def _add_gram(total: Floats, rows: Floats, y: Floats) -> None:
    cross = y @ rows
    total[:-1, :-1] += rows.T @ rows
    total[-1, :-1] += cross
    total[:-1, -1] += cross
    total[-1, -1] += y @ y
