"""An objective with a piecewise linear slope, in compiled code. Its knots are data, so one kernel serves all.

A run seldom changes piece. So each lane keeps a copy of its own, and the table is searched only when a
lane has left it.
"""

import math

import numpy as np

from adambounds.problems.backends import to_float
from adambounds.problems.piecewise import PiecewiseLinear
from adambounds.simulation.compiler.simd import Lanes, Memory, Variable

KEPT = 6  # numbers of a piece. All zeros will do at first
_START, _END, _ROW = 4, 5, 8


def piece_table(pieces: np.ndarray) -> np.ndarray:
    """From a row a piece: a knot, f' and f there, f'', and where it starts (the first at -inf)."""
    table = np.zeros((len(pieces), _ROW))
    table[:, :_END], table[:, _END] = pieces, np.append(pieces[1:, _START], math.inf)
    table[0, -1] = table.size - _ROW  # the place of the last
    return table


def table_of(objective: PiecewiseLinear) -> np.ndarray:
    pieces = [list(map(to_float, piece)) for piece in objective.pieces]
    return piece_table(np.column_stack([pieces, [-math.inf, *map(to_float, objective.starts)]]))


def value_and_slope(table: Memory, kept: Memory, stride: int, x: Lanes) -> tuple[Lanes, Lanes]:
    """``kept`` has the lanes' own pieces, in rows that lie ``stride`` apart."""
    code = x.code
    with code.if_then(((x < kept[_START * stride]) | (x >= kept[_END * stride])).any().value, likely=False):
        place = Variable(x.reinterpreted().like(0))
        with code.loop(0, table.scalar(_ROW - 1).whole(), _ROW) as row:
            end = table.at(row, x.width).broadcast(_END)
            place.set(code.where(x >= end, place.get() + _ROW, place.get()))
        places = [place.get().lane(i) for i in range(x.width)]
        for i, column in enumerate([*table.gather(places), *table.at(4).gather(places)][:KEPT]):
            kept[i * stride] = column
    knot, h, f, curvature = (kept[i * stride] for i in range(4))
    slope = h + curvature * (x - knot)
    return f + (x - knot) * (h + slope) / 2, slope
