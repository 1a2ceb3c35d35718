"""An optimiser's update as a list of operations, sorted by how often each must be done.

What depends only on the hyperparameters is done once. What depends on the step as well, such as a bias
correction or a schedule, is done once a step and kept in a table. Only the rest is done in every lane.
Equal recordings compile to the same code, so a recording is also the key of its kernel.
"""

from __future__ import annotations

import operator
from collections.abc import Callable, Sequence
from enum import IntEnum
from functools import partial
from typing import Any, NamedTuple

from adambounds.simulation.compiler.elementary import fma, vectors
from adambounds.simulation.compiler.simd import Lanes, Memory

STEPS = 8192 + 32  # no power of two, so that the columns do not share their places in the cache
"""The length of each column of the table, and so the most steps in a call of a kernel that has one."""

_COMPARISONS = ("lt", "le", "gt", "ge")
_OPERATORS = ("add", "sub", "mul", "truediv", "neg", "and_", "or_", *_COMPARISONS)
_WIDTH = 8


class Varies(IntEnum):
    NEVER = 0
    BY_STEP = 1
    BY_LANE = 2


class Operation(NamedTuple):
    """``operands`` are places in the list. A leaf has none, and ``argument`` says which leaf it is."""

    name: str
    operands: tuple[int, ...]
    varies: Varies
    argument: float = 0


class _Recorder:
    """A backend whose functions only take note of their calls."""

    def __init__(self) -> None:
        self.places: dict[Operation, int] = {}

    def note(self, operation: Operation) -> _Term:
        return _Term(self, self.places.setdefault(operation, len(self.places)), operation.varies)

    def number(self, value: Any) -> _Term:
        if isinstance(value, _Term):
            return value
        return self.note(Operation("constant", (), Varies.NEVER, float(value)))

    def call(self, name: str, *operands: Any) -> _Term:
        terms = [self.number(operand) for operand in operands]
        varies = Varies.BY_LANE if name in _COMPARISONS else max(term.varies for term in terms)
        return self.note(Operation(name, tuple(term.place for term in terms), varies))

    def __getattr__(self, name: str) -> Callable[..., _Term]:
        return partial(self.call, name)


def _operator(name: str, reflected: bool = False) -> Callable[..., _Term]:
    def method(*operands: Any) -> _Term:
        return operands[0].recorder.call(name, *(reversed(operands) if reflected else operands))

    return method


class _Term:
    def __init__(self, recorder: _Recorder, place: int, varies: Varies) -> None:
        self.recorder, self.place, self.varies = recorder, place, varies

    __add__ = __radd__ = _operator("add")
    __mul__ = __rmul__ = _operator("mul")
    __sub__, __rsub__ = _operator("sub"), _operator("sub", reflected=True)
    __truediv__, __rtruediv__ = _operator("truediv"), _operator("truediv", reflected=True)
    __neg__, __and__, __or__ = map(_operator, ("neg", "and_", "or_"))
    __lt__, __le__, __gt__, __ge__ = map(_operator, _COMPARISONS)

    def __pow__(self, power: Any) -> _Term:
        if isinstance(power, int) and power > 0:
            return self if power == 1 else self * self ** (power - 1)
        return self.recorder.exp(power * self.recorder.log(self))

    def __bool__(self) -> bool:
        raise TypeError("a step cannot branch on its numbers: use xp.where, or the optimiser's attributes")


class Recording(NamedTuple):
    operations: tuple[Operation, ...]
    outputs: tuple[int, ...]
    columns: tuple[int, ...]  # the operations that the table holds, after a first column of given factors

    @classmethod
    def of(cls, update: Callable[..., Sequence[Any]], names: list[str], factor: str, size: int) -> Recording:
        """Record ``update(xp, h, t, inputs)``, where ``h`` has ``names`` and ``factor``."""
        xp = _Recorder()
        h = {name: xp.note(Operation("number", (), Varies.NEVER, i)) for i, name in enumerate(names)}
        h[factor], t = (xp.note(Operation(name, (), Varies.BY_STEP)) for name in ("factor", "t"))
        inputs = [xp.note(Operation("input", (), Varies.BY_LANE, i)) for i in range(size)]
        outputs = tuple(xp.number(output).place for output in update(xp, h, t, inputs))
        operations = tuple(xp.places)
        used = {*outputs, *(i for op in operations if op.varies == Varies.BY_LANE for i in op.operands)}
        return cls(
            operations, outputs, tuple(sorted(i for i in used if operations[i].varies == Varies.BY_STEP))
        )

    @property
    def table_shape(self) -> tuple[int, int]:
        return 1 + len(self.columns), STEPS

    def fill(self, numbers: Memory, table: Memory, first: Lanes, steps: Lanes) -> None:
        """Trace the filling of ``table`` for ``steps`` steps from t = ``first``."""
        code = table.code
        if self.columns:
            with code.loop(0, steps, _WIDTH) as k:
                row = table.at(k, _WIDTH)
                leaves = {
                    "t": code.broadcast((first + k).value, _WIDTH) + code.ramp(_WIDTH),
                    "factor": row[0],
                }
                known = {i: leaves[op.name] for i, op in enumerate(self.operations) if op.name in leaves}
                for column, place in enumerate(self.columns, 1):
                    row[column * STEPS] = self._value(place, known, numbers.at(0, _WIDTH))

    def play(self, numbers: Memory, row: Memory, inputs: Sequence[Lanes]) -> list[Lanes]:
        """Trace the update, with ``row`` at this step's place in the table. Widths must agree."""
        known = {place: row.broadcast(column * STEPS) for column, place in enumerate(self.columns, 1)}
        known |= {i: inputs[int(op.argument)] for i, op in enumerate(self.operations) if op.name == "input"}
        return [self._value(place, known, numbers) for place in self.outputs[:-1]]

    def factor(self, row: Memory) -> Lanes:
        """The last output, which must depend on the step alone. ``play`` leaves it out."""
        return row.broadcast((1 + self.columns.index(self.outputs[-1])) * STEPS)

    def _value(self, place: int, known: dict[int, Lanes], numbers: Memory) -> Lanes:
        if place not in known:
            known[place] = self._emit(
                self.operations[place], partial(self._value, known=known, numbers=numbers), numbers
            )
        return known[place]

    def _emit(self, operation: Operation, value: Callable[[int], Lanes], numbers: Memory) -> Lanes:
        name, operands, varies, argument = operation
        if name == "constant":
            return numbers.code.floats(argument, numbers.width)
        if name == "number":
            return numbers.broadcast(int(argument))
        if name in ("add", "sub") and varies == Varies.BY_LANE:  # fuse the later product, for speed
            for other, last in (operands, operands[::-1])[: 2 if name == "add" else 1]:
                if self.operations[last][::2] == ("mul", Varies.BY_LANE):
                    x, y = map(value, self.operations[last].operands)
                    return fma(x if name == "add" else -x, y, value(other))
        function = getattr(operator if name in _OPERATORS else vectors(numbers.code, numbers.width), name)
        return function(*map(value, operands))
