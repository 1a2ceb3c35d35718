"""A direction v on whose positive side every row lies, as Poisson and exponential losses need.

The search is not trusted: the margins that it returns are proved for the v that it found.
"""

from __future__ import annotations

import numpy as np

from adambounds.problems.models.design import Design
from adambounds.problems.models.enclosure import ULP, UNDERFLOW, Enclosure, Floats

_ROUNDS = 30
_CLOSE_ENOUGH = 1.25


def margins(design: Design, signs: Floats, lengths: Floats) -> Enclosure | None:
    """sign·x·v for each row, all above 0, for a v with |v| <= 1 and max |x|²/margin near its least.

    The best v for a working set of rows is tried on all rows, and the worst of those join the set.
    """
    batch = 5 * design.d + 50
    sample = design.rows(design.sample()) * signs[design.sample(), None]
    constant = np.where((sample == sample[0]).all(axis=0), sample[0], 0)  # an intercept
    best, least, working = None, np.inf, _largest(lengths, batch)
    for turn in range(_ROUNDS):
        v, floor = _best_direction(design.rows(working) * signs[working, None], lengths[working])
        for candidate in (constant, v) if turn == 0 and constant.any() else (v,):
            if least <= _CLOSE_ENOUGH * floor or not 0 < np.linalg.norm(candidate) < np.inf:
                return best
            found = _proved_margins(design, signs, lengths, candidate)
            shares = found.lower / lengths
            if shares.min() > 1 / least:
                best, least = found, 1 / shares.min()
        grown = np.union1d(working, _largest(-shares, batch))
        if len(grown) == len(working) or least <= _CLOSE_ENOUGH * floor:
            break
        working = grown
    return best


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
    error = (design.d + 4) * ULP
    v = v / abs(v).max()
    v = v / (np.linalg.norm(v) * (1 + error))
    products = np.concatenate([rows @ v for _, rows in design.blocks()])
    return Enclosure(products * signs, np.sqrt(lengths) * error + UNDERFLOW)
