"""Straight-line Python for one branch of a list of operations."""

from collections.abc import Callable, Mapping, Sequence
from fractions import Fraction
from functools import reduce
from typing import Any


class Code:
    """The lines that compute chosen nodes. Only names from the definitions ever reach the source.

    ``operations`` are those of a backend. Sums, products and whole powers use Python's operators, unless
    it has ``add``, ``mul`` or ``power``.
    """

    def __init__(
        self, nodes: Sequence[Sequence[Any]], decided: Mapping[int, bool], operations: Mapping[str, Any]
    ) -> None:
        self._nodes, self._decided, self._namespace = nodes, decided, dict(operations)
        self._variables: dict[int, str] = {}
        self._integers: dict[str, int] = {}
        self._lines: dict[str, tuple[str, Sequence[str]]] = {}  # source: its variable, and its operands

    def function(self, outputs: Sequence[int]) -> Callable[..., Any]:
        """``f(inputs) -> outputs``, without the lines that they do not need."""
        results = [self._visit(output) for output in outputs]
        needed, body = set(results), [f" return ({''.join(f'{name}, ' for name in results)})"]
        for source, (name, operands) in reversed(self._lines.items()):
            if name in needed:
                needed.update(operands)
                body.append(f" {name} = {source}")
        self._namespace |= {name: self._namespace["number"](n) for name, n in self._integers.items()}
        text = "\n".join(["def f(inputs):", *reversed(body)])
        exec(compile(text, "<adambounds formulas>", "exec"), self._namespace)
        return self._namespace["f"]

    def _assign(self, source: str, operands: Sequence[str] = ()) -> str:
        return self._lines.setdefault(source, (f"x{len(self._lines)}", operands))[0]

    def _call(self, function: str, *operands: str) -> str:
        return self._assign(f"{function}({', '.join(operands)})", operands)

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
            name = f"r{len(self._lines)}"
            self._namespace[name] = Fraction(*parts)
            return self._call("number", name)  # at each call, as the precision may have changed
        if operation == "input":
            return self._assign(f"inputs[{parts[0]!r}]")
        if operation == "select":
            pieces = zip(parts[::2], parts[1::2], strict=True)
            return self._visit(next(value for value, condition in pieces if self._holds(condition)))
        operands = [self._visit(part) for part in parts]
        if operation == "add":
            return self._combine("add", " + ", operands, neutral=0)
        if operation == "mul":
            return "n0" if "n0" in operands else self._combine("mul", " * ", operands, neutral=1)
        if operation == "pow":
            return self._power(*operands)
        if operation in ("max", "min"):
            return reduce(lambda a, b: self._call(f"{operation}imum", a, b), operands)
        if operation == "div":
            return self._assign(" / ".join(operands), operands)
        if operation == "sqrt" and operands[0] in ("n0", "n1"):
            return operands[0]
        return self._call(operation, *operands)

    def _combine(self, operation: str, sign: str, operands: Sequence[str], neutral: int) -> str:
        identity = self._integer(neutral)
        kept = [name for name in operands if name != identity] or [identity]
        if len(kept) == 1:
            return kept[0]
        if operation in self._namespace:
            return self._call(operation, *kept)
        return self._assign(sign.join(kept), kept)

    def _power(self, base: str, exponent: str) -> str:
        if exponent == "n0" or base == "n1":
            return self._integer(1)
        if exponent == "n1":
            return base
        whole = self._integers.get(exponent, 0)
        if whole <= 0:
            return self._call("pow", base, exponent)
        if "power" in self._namespace:
            return self._call("power", base, str(whole))
        half = self._power(base, self._integer(whole // 2))  # also right for a ball around 0, where ** is NaN
        factors = (half, half, base) if whole % 2 else (half, half)
        return self._assign(" * ".join(factors), factors)
