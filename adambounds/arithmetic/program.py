"""Programs: sympy definitions made runnable in any backend."""

from __future__ import annotations

import operator
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from typing import Any

from flint import fmpq

from adambounds.arithmetic.balls import precision
from adambounds.arithmetic.codegen import Code
from adambounds.arithmetic.exact import Exact, exact
from adambounds.arithmetic.rigorous import ON_BALLS, ON_RATIONALS
from adambounds.errors import InputError

Branch = tuple[int, ...]
"""For each of a program's ``thresholds``, the sign of the input minus the threshold."""

RELATIONS = {
    "<": operator.lt,
    "<=": operator.le,
    "==": operator.eq,
    "!=": operator.ne,
    ">=": operator.ge,
    ">": operator.gt,
}


class Program:
    """Named definitions that evaluate in any backend. A repeated subexpression is computed once.

    >>> import sympy as sp
    >>> from adambounds.arithmetic.backends import FLOATS
    >>> x, y = sp.symbols("x y")
    >>> program = Program.of({y: sp.Piecewise((sp.sqrt(x), x > 0), (0, True))})
    >>> program.function(("y",), program.branch({"x": exact(4)}), FLOATS)({"x": 4.0})
    (2.0,)
    """

    def __init__(
        self, nodes: Sequence[Sequence[Any]], names: dict[str, int], conditions: dict[str, str]
    ) -> None:
        self._nodes, self.names, self.conditions = nodes, names, conditions
        self.inputs = {node[1]: node[2] for node in nodes if node[0] == "input"}  # is it declared positive?
        self._tests = {index: node[1:] for index, node in enumerate(nodes) if node[0] == "test"}
        self.thresholds = tuple({(name, limit): None for name, _, limit in self._tests.values()})
        self._compiled: dict[Any, tuple[Callable[..., Any], object]] = {}

    @classmethod
    def of(cls, definitions: Mapping[Any, Any]) -> Program:
        """From sympy symbols and their definitions, each in terms of inputs and earlier symbols."""
        from adambounds.arithmetic.translate import translate

        return cls(**translate(definitions))

    def __reduce__(self) -> tuple[Any, ...]:
        return Program, (self._nodes, self.names, self.conditions)  # generated code cannot be pickled

    @property
    def size(self) -> int:
        """Roughly the number of arithmetic operations."""
        return sum(len(node) - 1 for node in self._nodes if node[0] not in ("input", "integer", "ratio"))

    def branch(self, inputs: Mapping[str, Exact]) -> Branch:
        """Decide every Piecewise condition, exactly."""
        return tuple([inputs[name].compare(limit) for name, limit in self.thresholds])

    def function(
        self, outputs: tuple[str, ...], branch: Branch, backend: object = ON_BALLS
    ) -> Callable[[Mapping[str, Any]], tuple[Any, ...]]:
        """A function from the inputs, as numbers of the backend's kind, to ``outputs``."""
        key = outputs, branch, id(backend)
        if (compiled := self._compiled.get(key)) is None:
            signs = dict(zip(self.thresholds, branch, strict=True))
            decided = {k: RELATIONS[op](signs[x, y], 0) for k, (x, op, y) in self._tests.items()}
            function = Code(self._nodes, decided, vars(backend)).function([self.names[x] for x in outputs])
            compiled = self._compiled[key] = function, backend  # holding it keeps its id from being reused
        return compiled[0]

    def evaluate(self, backend: object, inputs: Mapping[str, Any]) -> tuple[Any, ...]:
        """Every definition in order, for a program without conditions."""
        return self.function(tuple(self.names), (), backend)(inputs)

    def rational(self, output: str, inputs: Mapping[str, Exact]) -> Exact | None:
        """The exact value of ``output``, if it is a rational that is short enough to write out."""
        function = self.function((output,), self.branch(inputs), ON_RATIONALS)
        with suppress(ArithmeticError, InputError), precision(256):
            (value,) = function(_Rationals(inputs))
            if isinstance(value, fmpq):
                return exact(int(value.p)) / int(value.q)
        return None


class _Rationals(dict[str, Any]):
    """Converts an input only when it is read, since another may be too long."""

    def __getitem__(self, name: str) -> Any:
        return fmpq(*super().__getitem__(name).fraction().as_integer_ratio())
