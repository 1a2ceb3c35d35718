"""Traced products with a data matrix, dense or sparse, for one output of ``LANES`` runs.

Every array but the matrix holds a vector of runs for each of its rows or columns.
"""

from collections.abc import Callable
from functools import partial

from adambounds.simulation.batches import LANES
from adambounds.simulation.compiler.elementary import fma
from adambounds.simulation.compiler.simd import Lanes, Memory, Variable

_ROWS = 4  # that share each load of theta


def in_groups(first: Lanes, last: Lanes, size: int, action: Callable[[Lanes, int], None]) -> None:
    """Trace ``action(row, count)`` for whole groups from a multiple of ``size``, then for the rest."""
    with first.code.loop(first, last & -size, size) as row:
        action(row, size)
    if size > 1:
        with first.code.loop(last & -size, last) as row:
            action(row, 1)


class Dense:
    def __init__(self, entries: Memory, width: int) -> None:
        self.code, self.entries, self.width = entries.code, entries, width

    def predict(self, first: Lanes, last: Lanes, theta: Memory, predictions: Memory) -> None:
        """Set the predictions of these rows to X theta."""

        def group(row: Lanes, count: int) -> None:
            sums = [Variable(self.code.floats(0, LANES)) for _ in range(count)]
            with self.code.loop(0, self.width) as j:
                for i, total in enumerate(sums):
                    total.set(fma(self._entry(row + i, j), theta[j * LANES], total.get()))
            for i, total in enumerate(sums):
                predictions[(row + i) * LANES] = total.get()

        in_groups(first, last, _ROWS, group)

    def add_rows(self, first: Lanes, last: Lanes, slopes: Memory, gradient: Memory) -> None:
        """Add slope * row, for each of these rows, to ``gradient``."""

        def group(row: Lanes, count: int) -> None:
            factors = [slopes[(row + i) * LANES] for i in range(count)]
            with self.code.loop(0, self.width) as j:
                total = gradient[j * LANES]
                for i, slope in enumerate(factors):
                    total = fma(self._entry(row + i, j), slope, total)
                gradient[j * LANES] = total

        in_groups(first, last, _ROWS, group)

    def sum_batch(self, drawn: Memory, size: Lanes, slopes: Memory, gradient: Memory) -> None:
        """Set ``gradient`` to the sum of slope * row over each run's batch. A vector spans columns here."""
        span = min(LANES, self.width)
        columns = partial(self._sum_columns, drawn, size, slopes, gradient, span)
        with self.code.loop(0, self.width, span) as j:
            columns(self.code.least(j, self.width - span))  # the last overlaps, to stay in the row

    def _sum_columns(
        self, drawn: Memory, size: Lanes, slopes: Memory, gradient: Memory, span: int, j: Lanes
    ) -> None:
        code = self.code
        sums = [Variable(code.floats(0, span)) for _ in range(LANES)]
        with code.loop(0, size) as k:
            for lane, total in enumerate(sums):
                row = drawn.scalar(k * LANES + lane)
                slope = slopes.at(row * LANES + lane, span).broadcast(0)
                total.set(fma(slope, self.entries.at(row * self.width + j, span)[0], total.get()))
        for lane, total in enumerate(sums):
            for i in range(span):
                code.store(total.get().lane(i).value, gradient.at((j + i) * LANES + lane).pointer)

    def _entry(self, row: Lanes, j: Lanes) -> Lanes:
        return self.entries.broadcast(row * self.width + j)


class Sparse:
    """The same three products for compressed rows, at a cost in proportion to the nonzeros."""

    def __init__(self, entries: Memory, columns: Memory, starts: Memory) -> None:
        self.code, self.entries, self.columns, self.starts = entries.code, entries, columns, starts

    def predict(self, first: Lanes, last: Lanes, theta: Memory, predictions: Memory) -> None:
        with self.code.loop(first, last) as row:
            total = Variable(self.code.floats(0, LANES))
            with self.code.loop(*self._places(row)) as i:
                total.set(fma(self.entries.broadcast(i), theta[self.columns.scalar(i) * LANES], total.get()))
            predictions[row * LANES] = total.get()

    def add_rows(self, first: Lanes, last: Lanes, slopes: Memory, gradient: Memory) -> None:
        with self.code.loop(first, last) as row:
            self._add_row(row, slopes[row * LANES], gradient)

    def sum_batch(self, drawn: Memory, size: Lanes, slopes: Memory, gradient: Memory) -> None:
        """``gradient`` must be 0 beforehand."""
        with self.code.loop(0, size) as k, self.code.loop(0, LANES) as lane:
            row = drawn.scalar(k * LANES + lane)
            self._add_row(row, slopes.at(lane, 1)[row * LANES], gradient.at(lane, 1))

    def _add_row(self, row: Lanes, slope: Lanes, gradient: Memory) -> None:
        with self.code.loop(*self._places(row)) as i:
            cell = gradient.at(self.columns.scalar(i) * LANES)
            cell[0] = fma(self.entries.at(i, cell.width).broadcast(0), slope, cell[0])

    def _places(self, row: Lanes) -> tuple[Lanes, Lanes]:
        return self.starts.scalar(row), self.starts.scalar(row + 1)
