"""One pass over the data, which encloses the objective at a point and the sums that the constants need."""

from typing import NamedTuple

import numpy as np

from adambounds.problems.models.design import Design, Rows, dense, squared_lengths
from adambounds.problems.models.enclosure import LARGEST, ULP, UNDERFLOW, Enclosure, Floats, enclose_gram
from adambounds.problems.models.loss import ENCLOSURES, Loss


class Survey(NamedTuple):
    """With u = (x, y) for each row, ``grams`` holds mean u uᵀ and then mean ``lengths`` u uᵀ, if asked."""

    lengths: Floats  # upper bounds on |x|², one for each row
    grams: list[Enclosure]
    loss: Enclosure  # the mean at theta, without the ridge term
    gradient: Enclosure


def survey(design: Design, y: Floats, loss: Loss | None, theta: Floats, grams: int = 0) -> Survey:
    """Without a ``loss``, the last two fields are 0."""
    n, width, error = design.n, design.width, design.depth * ULP
    coordinates = design.coordinates(len(theta) // width)
    weights = theta[coordinates]
    lengths, totals = np.empty(n), [np.zeros((width + 1, width + 1)) for _ in range(grams)]
    total_loss, sums, sum_errors = Enclosure.of(0.0), np.zeros(weights.shape), np.zeros((len(weights), 1))
    for index, rows in design.blocks():
        lengths[index] = length_bounds(rows)
        if not lengths[index].max() <= LARGEST**2:
            design.check(index)
        norms, targets = np.sqrt(lengths[index]), Enclosure.of(y[index])
        if grams:
            _add_gram(totals[0], rows, y[index])
        if grams > 1:
            _add_gram(totals[1], rows * norms[:, None], y[index] * norms)
        if loss:
            z = predictions(rows, norms, weights)
            values = loss.value(ENCLOSURES, z, targets) + loss.offset(ENCLOSURES, targets)
            total_loss += values.mean() * len(norms)
            for output, slopes in enumerate(loss.slope(ENCLOSURES, z, targets)):
                sums[output] += slopes.middle @ rows
                sum_errors[output] += norms @ (slopes.radius + error * abs(slopes.middle))
    gradient, slack = np.empty((2, len(theta)))
    gradient[coordinates], slack[coordinates] = sums, sum_errors * (1 + error) + UNDERFLOW
    enclosed = [enclose_gram(total, design.depth) / n for total in totals]
    return Survey(lengths, enclosed, total_loss / n, Enclosure(gradient, slack) / n)


def length_bounds(rows: Rows) -> Floats:
    """Upper bounds on |x|²."""
    return squared_lengths(rows) * (1 + (rows.shape[1] + 2) * ULP) + UNDERFLOW


def predictions(rows: Rows, norms: Floats, weights: Floats) -> list[Enclosure]:
    """Of each output, from its ``weights``, for rows whose lengths are at most ``norms``."""
    errors = (np.linalg.norm(weights, axis=1) + UNDERFLOW) * (rows.shape[1] + 2) * ULP
    return [Enclosure(rows @ own, norms * error) for own, error in zip(weights, errors, strict=True)]


def _add_gram(total: Floats, rows: Rows, y: Floats) -> None:
    cross = y @ rows
    total[:-1, :-1] += dense(rows.T @ rows)
    total[-1, :-1] += cross
    total[:-1, -1] += cross
    total[-1, -1] += y @ y
