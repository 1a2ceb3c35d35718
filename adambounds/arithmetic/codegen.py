"""Straight-line Python for one branch of a list of operations, with loop invariants hoisted."""

from __future__ import annotations

from collections.abc import Callable, Collection, Mapping, Sequence
from fractions import Fraction
from functools import reduce
from operator import or_
from typing import Any

from adambounds.arithmetic.backends import Backend

Node = Sequence[Any]

# What a value depends on in a sweep, as a bit mask. A single evaluation is all FIXED.
FIXED, ROW, COLUMN, CELL = range(4)


class Code:
    """The lines that compute chosen nodes. Only names from the definitions ever reach the source."""

    def __init__(
        self,
        nodes: Sequence[Node],
        decided: Mapping[int, bool],
        backend: Backend,
        stages: Mapping[str, int] | None = None,
    ) -> None:
        self._nodes, self._decided, self._backend, self._input_stages = nodes, decided, backend, stages or {}
        self._variables: dict[int, str] = {}
        self._integers: dict[str, int] = {}
        self._ratios: dict[str, Fraction] = {}
        self._assigned: dict[str, str] = {}
        self._lines: dict[str, tuple[int, str, Sequence[str]]] = {}  # variable: stage, source, operands

    def function(self, outputs: Sequence[int]) -> Callable[..., Any]:
        """``f(inputs) -> outputs``."""
        results = [self._visit(output) for output in outputs]
        live = self._live(results)
        return self._compile("def f(fixed):", *self._block(live, FIXED, 1), f" return {_tuple(results)}")

    def sweep(self, outputs: Sequence[int]) -> Callable[..., Any]:
        """``f(fixed inputs, column values) -> g``, where ``g(row inputs)`` lists each column's outputs."""
        results = [self._visit(output) for output in outputs]
        live = self._live(results)
        read = {*results, *(x for name in live if self._stage(name) == CELL for x in self._lines[name][2])}
        carried = _tuple([name for name in live if name in read and self._stage(name) == COLUMN])
        return self._compile(
            "def f(fixed, values):",
            *self._block(live, FIXED, 1),
            " columns = []",
            " for value in values:",
            *self._block(live, COLUMN, 2),
            f"  columns.append({carried})",
            " def g(row):",
            *self._block(live, ROW, 2),
            "  cells = []",
            f"  for {carried} in columns:",
            *self._block(live, CELL, 3),
            f"   cells.append({_tuple(results)})",
            "  return cells",
            " return g",
        )

    def _compile(self, *lines: str) -> Callable[..., Any]:
        constants = {name: self._backend.number(value) for name, value in self._integers.items()}
        namespace = {**vars(self._backend), **constants, **self._ratios}
        exec(compile("\n".join(lines), "<adambounds formulas>", "exec"), namespace)
        return namespace["f"]

    def _live(self, results: Collection[str]) -> list[str]:
        """The variables that ``results`` need, in order."""
        needed = set(results)
        for name, (_, _, operands) in reversed(self._lines.items()):
            if name in needed:
                needed.update(operands)
        return [name for name in self._lines if name in needed]

    def _block(self, live: Sequence[str], stage: int, depth: int) -> list[str]:
        return [f"{' ' * depth}{x} = {self._lines[x][1]}" for x in live if self._stage(x) == stage]

    def _stage(self, variable: str) -> int:
        return self._lines[variable][0] if variable in self._lines else FIXED

    def _assign(self, source: str, operands: Sequence[str] = (), stage: int = FIXED) -> str:
        name = self._assigned.setdefault(source, f"x{len(self._assigned)}")
        self._lines[name] = reduce(or_, map(self._stage, operands), stage), source, operands
        return name

    def _integer(self, value: int) -> str:
        name = f"n{value}".replace("-", "_")
        self._integers[name] = value
        return name

    def _holds(self, index: int) -> bool:
        operation, *parts = self._nodes[index]
        if operation == "test":
            return self._decided[index]
        truths = [self._holds(part) for part in parts]
        return {"and": all(truths), "or": any(truths), "not": not any(truths)}[operation]

    def _visit(self, index: int) -> str:
        if index not in self._variables:
            self._variables[index] = self._emit(*self._nodes[index])
        return self._variables[index]

    def _emit(self, operation: str, *parts: Any) -> str:
        if operation == "integer":
            return self._integer(parts[0])
        if operation == "ratio":
            name = f"r{len(self._ratios)}"
            self._ratios[name] = Fraction(*parts)
            return self._assign(f"number({name})")  # at each call, as the precision may have changed
        if operation == "input":
            stage = self._input_stages.get(parts[0], FIXED)
            source = {FIXED: f"fixed[{parts[0]!r}]", ROW: f"row[{parts[0]!r}]", COLUMN: "value"}[stage]
            return self._assign(source, stage=stage)
        if operation == "select":
            pieces = zip(parts[::2], parts[1::2], strict=True)
            return self._visit(next(value for value, condition in pieces if self._holds(condition)))
        operands = [self._visit(part) for part in parts]
        if operation == "add":
            return self._combine(" + ", operands, neutral=0)
        if operation == "mul":
            return "n0" if "n0" in operands else self._combine(" * ", operands, neutral=1)
        if operation == "pow":
            return self._power(*operands)
        if operation in ("max", "min"):
            return reduce(lambda a, b: self._assign(f"{operation}imum({a}, {b})", (a, b)), operands)
        if operation == "div":
            return self._assign(" / ".join(operands), operands)
        if operation == "sqrt" and operands[0] in ("n0", "n1"):
            return operands[0]
        return self._assign(f"{operation}({operands[0]})", operands)

    def _combine(self, sign: str, operands: Sequence[str], neutral: int) -> str:
        """A sum or product, with the operands of each stage gathered first so that they hoist."""

        def joined(group: Sequence[str]) -> str:
            return group[0] if len(group) == 1 else self._assign(sign.join(group), group)

        identity = self._integer(neutral)
        fixed, row, column, cell = (
            [x for x in operands if x != identity and self._stage(x) == stage] for stage in range(4)
        )
        if fixed:
            (row or column or cell).append(joined(fixed))
        groups = [joined(group) for group in (row, column, cell) if group]
        return joined(groups) if groups else identity

    def _power(self, base: str, exponent: str) -> str:
        if exponent == "n0" or base == "n1":
            return self._integer(1)
        if exponent == "n1":
            return base
        whole = self._integers.get(exponent, 0)
        if whole <= 0:
            return self._assign(f"pow({base}, {exponent})", (base, exponent))
        if hasattr(self._backend, "power"):
            return self._assign(f"power({base}, {whole})", (base,))
        half = self._power(base, self._integer(whole // 2))  # also right for a ball around 0, where ** is NaN
        factors = (half, half, base) if whole % 2 else (half, half)
        return self._assign(" * ".join(factors), factors)


def _tuple(names: Sequence[str]) -> str:
    return f"({''.join(f'{name}, ' for name in names)})"
