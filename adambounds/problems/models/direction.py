"""A direction v on whose positive side every row lies, as Poisson and exponential losses need.

The search is not trusted: the margins that it returns are proved for the v that it found.
"""

import numpy as np

from adambounds.problems.models.design import Design, dense
from adambounds.problems.models.enclosure import ULP, UNDERFLOW, Enclosure, Floats

_ROUNDS = 30
_DESCENT_STEPS = 300
_CLOSE_ENOUGH = 1.25


def margins(design: Design, signs: Floats, lengths: Floats) -> Enclosure | None:
    """sign·x·v for each row, all above 0, for a v with |v| <= 1 and a small max |x|²/margin."""
    sample = design.rows(design.sample()) * signs[design.sample(), None]
    lowest, highest = dense(sample.min(axis=0)).ravel(), dense(sample.max(axis=0)).ravel()
    constant = np.where(lowest == highest, lowest, 0)  # an intercept
    best = _proved_margins(design, signs, lengths, constant)
    if design.is_narrow:
        best = _by_working_set(design, signs, lengths, best)
    elif not _share(best, lengths) > 0:
        best = _proved_margins(design, signs, lengths, _by_descent(design, signs, lengths))
    return best if _share(best, lengths) > 0 else None


def _share(margin: Enclosure, lengths: Floats) -> float:
    return float((margin.lower / lengths).min())


def _by_working_set(design: Design, signs: Floats, lengths: Floats, best: Enclosure) -> Enclosure:
    """The best v for a working set of rows is tried on all rows, and the worst of those join the set."""
    batch = 5 * design.width + 50
    working = _largest(lengths, batch)
    for _ in range(_ROUNDS):
        rows = dense(design.rows(working)) * signs[working, None]
        v, least_length = _best_direction(rows, lengths[working])
        if _share(best, lengths) * least_length * _CLOSE_ENOUGH >= 1 or not v.any():
            break
        found = _proved_margins(design, signs, lengths, v)
        best = max(best, found, key=lambda margin: _share(margin, lengths))
        grown = np.union1d(working, _largest(-found.lower / lengths, batch))
        if len(grown) == len(working) or _share(best, lengths) * least_length * _CLOSE_ENOUGH >= 1:
            break
        working = grown
    return best


def _by_descent(design: Design, signs: Floats, lengths: Floats) -> Floats:
    """A v that comes near to x·v >= |x| in each row. This needs only products with X."""
    from scipy.optimize import minimize

    factors = signs / np.sqrt(lengths)

    def shortfall(v: Floats) -> tuple[float, Floats]:
        lacking = np.maximum(1 - design.matrix @ v * factors, 0)
        return lacking @ lacking / 2, -(lacking * factors) @ design.matrix

    options = {"maxiter": _DESCENT_STEPS, "gtol": 1e-3}
    return minimize(shortfall, np.zeros(design.width), jac=True, method="L-BFGS-B", options=options).x


def _largest(values: Floats, count: int) -> np.ndarray:
    return np.argpartition(-values, min(count, len(values) - 1))[:count]


def _best_direction(rows: Floats, lengths: Floats) -> tuple[Floats, float]:
    """The shortest v with x·v >= |x|² in each row, up to a positive factor, and its length.

    This is least distance programming (Lawson and Hanson, chapter 23), by nonnegative least squares.
    """
    from scipy.optimize import nnls

    unit = np.sqrt(lengths.max())
    system = np.vstack([rows.T, lengths / unit]) / np.sqrt(lengths)
    target = np.eye(1, len(system), len(system) - 1)[0]
    try:
        residual = system @ nnls(system, target, maxiter=30 * system.shape[1])[0] - target
    except RuntimeError:
        return np.zeros(rows.shape[1]), 0.0
    length = np.linalg.norm(residual[:-1]) / -residual[-1] if residual[-1] < -1e-14 else 0.0
    return residual[:-1], float(length * unit)


def _proved_margins(design: Design, signs: Floats, lengths: Floats, v: Floats) -> Enclosure:
    if not 0 < abs(v).max() < np.inf:
        return Enclosure.of(np.zeros(design.n))
    error = (design.width + 4) * ULP
    v = v / abs(v).max()
    v = v / (np.linalg.norm(v) * (1 + error))
    products = np.concatenate([rows @ v for _, rows in design.blocks()])
    return Enclosure(products * signs, np.sqrt(lengths) * error + UNDERFLOW)
