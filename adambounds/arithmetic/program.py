"""Programs: sympy definitions made runnable in any backend."""

from __future__ import annotations

import operator
from collections.abc import Callable, Collection, Mapping, Sequence
from contextlib import suppress
from typing import Any

from flint import fmpq

from adambounds.arithmetic.backends import BALLS, RATIONALS, Backend, Value
from adambounds.arithmetic.balls import precision
from adambounds.arithmetic.codegen import COLUMN, ROW, Code
from adambounds.arithmetic.exact import Exact, exact
from adambounds.errors import InputError

Branch = tuple[bool, ...]
"""The outcome of each of a program's tests."""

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

    def __init__(self, nodes: Sequence[Sequence[Any]], names: Mapping[str, int]) -> None:
        self._nodes, self.names = nodes, names
        self.inputs = tuple(node[1] for node in nodes if node[0] == "input")
        tests = {index: node[1:] for index, node in enumerate(nodes) if node[0] == "test"}
        self._test_nodes = tuple(tests)
        self.tests = tuple((name, RELATIONS[sign], exact(limit)) for name, sign, limit in tests.values())
        self._defined: dict[tuple[str, ...], tuple[str, ...]] = {}
        self._compiled: dict[Any, tuple[Callable[..., Any], Backend]] = {}

    @classmethod
    def of(cls, definitions: Mapping[Any, Any]) -> Program:
        """From sympy symbols and their definitions, each in terms of inputs and earlier symbols."""
        from adambounds.arithmetic.translate import translate

        return cls(**translate(definitions))

    def __reduce__(self) -> tuple[Any, ...]:
        return Program, (self._nodes, self.names)  # generated code cannot be pickled

    @property
    def size(self) -> int:
        """Roughly the number of arithmetic operations."""
        return sum(len(node) - 1 for node in self._nodes if node[0] not in ("input", "integer", "ratio"))

    def branch(self, inputs: Mapping[str, Exact]) -> Branch:
        """Decide every Piecewise condition, exactly."""
        return tuple([holds(inputs[name], limit) for name, holds, limit in self.tests])

    def defined(self, names: tuple[str, ...]) -> tuple[str, ...]:
        """Those of ``names`` that this program defines."""
        if names not in self._defined:
            self._defined[names] = tuple(name for name in names if name in self.names)
        return self._defined[names]

    def function(
        self, outputs: tuple[str, ...], branch: Branch, backend: Backend = BALLS
    ) -> Callable[[Mapping[str, Any]], tuple[Any, ...]]:
        """A function from the inputs, as numbers of the backend's kind, to ``outputs``."""
        key = outputs, branch, id(backend)
        if key not in self._compiled:  # holding the backend keeps its id from being reused
            code = Code(self._nodes, self._decided(branch), backend)
            self._compiled[key] = code.function([self.names[name] for name in outputs]), backend
        return self._compiled[key][0]

    def evaluate(self, backend: Backend, inputs: Mapping[str, Value]) -> tuple[Value, ...]:
        """Every definition in order, for a program without conditions."""
        return self.function(tuple(self.names), (), backend)(inputs)

    def rational(self, output: str, inputs: Mapping[str, Exact]) -> Exact | None:
        """The exact value of ``output``, if it is a rational that is short enough to write out."""
        function = self.function((output,), self.branch(inputs), RATIONALS)
        with suppress(ArithmeticError, InputError), precision(256):
            (value,) = function(_Rationals(inputs))
            if isinstance(value, fmpq):
                return exact(int(value.p)) / int(value.q)
        return None

    def sweep(
        self, outputs: tuple[str, ...], branch: Branch, rows: Collection[str], column: str
    ) -> Callable[..., Any]:
        """As ``function``, on balls, for a grid whose ``rows`` and ``column`` vary. See ``Code.sweep``."""
        key = outputs, branch, tuple(rows), column
        if key not in self._compiled:
            code = Code(
                self._nodes, self._decided(branch), BALLS, {**dict.fromkeys(rows, ROW), column: COLUMN}
            )
            self._compiled[key] = code.sweep([self.names[name] for name in outputs]), BALLS
        return self._compiled[key][0]

    def _decided(self, branch: Branch) -> dict[int, bool]:
        return dict(zip(self._test_nodes, branch, strict=True))


class _Rationals(dict[str, Any]):
    """Converts an input only when it is read, since another may be too long."""

    def __getitem__(self, name: str) -> Any:
        return fmpq(*super().__getitem__(name).fraction().as_integer_ratio())
