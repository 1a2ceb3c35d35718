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

CHUNK = 256
"""The most steps for which a kernel works out the table at a time."""

_COMPARISONS = ("lt", "le", "gt", "ge")
_OPERATORS = ("add", "sub", "mul", "truediv", "neg", "and_", "or_", *_COMPARISONS)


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
    names: tuple[str, ...]  # of the numbers, in the order in which a kernel is given them
    outputs: tuple[int, ...]  # the position, z and the factor
    kept: tuple[int, ...]  # the next state, and then all else that the first half hands to the second
    columns: tuple[int, ...]  # the operations that the table holds

    @classmethod
    def of(cls, update: Callable[..., Sequence[Any]], names: Sequence[str], size: int) -> Recording:
        """Record ``update(xp, h, t, inputs)``, where ``h`` has ``names`` and "run.factor".

        It maps the position, theta, g and the state to the next position, z, the factor and the next state.
        """
        xp = _Recorder()
        h = {name: xp.note(Operation("number", (), Varies.NEVER, i)) for i, name in enumerate(names)}
        h["run.factor"], t = (xp.note(Operation(name, (), Varies.BY_STEP)) for name in ("factor", "t"))
        inputs = [xp.note(Operation("input", (), Varies.BY_LANE, i)) for i in range(size)]
        outputs = tuple(xp.number(output).place for output in update(xp, h, t, inputs))
        operations = tuple(xp.places)
        used = {*outputs, *(i for op in operations if op.varies == Varies.BY_LANE for i in op.operands)}
        columns = tuple(sorted(i for i in used if operations[i].varies == Varies.BY_STEP))
        kept, needed = list(outputs[3:]), set(outputs[:2])
        for place, (name, operands, varies, argument) in reversed(list(enumerate(operations))):
            if place in needed and varies == Varies.BY_LANE and place not in kept:
                if name == "sqrt" or (name == "input" and argument >= 2):  # g and the old state will be gone
                    kept.append(place)
                else:
                    needed.update(operands)
        return cls(operations, tuple(names), outputs[:3], tuple(kept), columns)


class Playback:
    """Traces a recording in a kernel. ``factors`` has a given schedule's factor for step t at place t."""

    def __init__(self, recording: Recording, numbers: Memory, factors: Memory) -> None:
        self.operations, self.names, self.outputs, self.kept, self.columns = recording
        self.code, self.numbers, self.factors = numbers.code, numbers, factors
        self.table = self.code.scratch(len(self.columns) * CHUNK, CHUNK)

    def number(self, name: str, width: int) -> Lanes:
        return self.numbers.at(0, width).broadcast(self.names.index(name))

    def fill(self, t: Lanes, steps: Lanes) -> None:
        """Fill the table for a chunk of at most ``CHUNK`` steps from t on."""
        with self.code.loop(0, steps, 8) as k:
            leaves = {"t": self.code.broadcast((t + k).value, 8) + self.code.ramp(8)}
            if "factor" in {self.operations[place].name for place in self.columns}:
                leaves["factor"] = self.factors.at(t + k, 8)[0]
            known = {i: leaves[op.name] for i, op in enumerate(self.operations) if op.name in leaves}
            for column, place in enumerate(self.columns):
                self.table[k + column * CHUNK] = self._value(known, 8, place)

    def begin(self, k: Lanes, inputs: Sequence[Lanes]) -> list[Lanes]:
        """The first half of the chunk's step k, up to the roots. Returns what is ``kept``."""
        return self._play(k, inputs, {}, self.kept)

    def finish(self, k: Lanes, position: Lanes, theta: Lanes, *kept: Lanes) -> list[Lanes]:
        """The second half. Returns the next position and z."""
        return self._play(k, (position, theta), dict(zip(self.kept, kept, strict=True)), self.outputs[:2])

    def _play(
        self, k: Lanes, inputs: Sequence[Lanes], known: dict[int, Lanes], wanted: Sequence[int]
    ) -> list[Lanes]:
        width, places = inputs[0].width, (i for i, op in enumerate(self.operations) if op.name == "input")
        known |= dict(zip(places, inputs, strict=False))
        known |= {place: self._entry(place, k, width) for place in self.columns}
        return [self._value(known, width, place) for place in wanted]

    def factor(self, k: Lanes, width: int) -> Lanes:
        """The schedule's, which must depend on the step alone."""
        return self._entry(self.outputs[-1], k, width)

    def _entry(self, place: int, k: Lanes, width: int) -> Lanes:
        return self.table.at(k, width).broadcast(self.columns.index(place) * CHUNK)

    def _value(self, known: dict[int, Lanes], width: int, place: int) -> Lanes:
        if place not in known:
            known[place] = self._emit(self.operations[place], partial(self._value, known, width), width)
        return known[place]

    def _emit(self, operation: Operation, value: Callable[[int], Lanes], width: int) -> Lanes:
        name, operands, varies, argument = operation
        if name == "constant":
            return self.code.floats(argument, width)
        if name == "number":
            return self.number(self.names[int(argument)], width)
        if name in ("add", "sub") and varies == Varies.BY_LANE:  # fuse the later product, for speed
            for other, last in (operands, operands[::-1]) if name == "add" else (operands,):
                product = self.operations[last]
                if product.name == "mul" and product.varies == Varies.BY_LANE and last not in self.kept:
                    x, y = map(value, product.operands)
                    return fma(x if name == "add" else -x, y, value(other))
        function = getattr(operator if name in _OPERATORS else vectors(self.code, width), name)
        return function(*map(value, operands))
