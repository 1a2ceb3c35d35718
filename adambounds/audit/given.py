"""Domains described by hypotheses alone, on which an inequality can be proved.

Each hypothesis brings in one name, in terms of earlier ones, and becomes a substitution by a free
variable. The prover works on the result, and the search turns the same variables.

==================  ===========================
``x = formula``     a definition
``x real``          any real number
``x >= 0, x > 0``   x = s, with s > 0
``x >= low``        x = low y, with y >= 1
``low <= x <= up``  x = low + (up - low)/y
``low <= x < up``   x = up - (up - low)/y
==================  ===========================

An end that the substitution only approaches is covered by continuity. Piecewise definitions are not
continuous, so their conditions are settled beforehand, from the hypotheses as they are written.
"""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cache
from itertools import product
from typing import Any

import sympy as sp

from adambounds.audit import variables
from adambounds.audit.domain import Domain, renamed
from adambounds.audit.language import Relation, by_name, define, formula
from adambounds.audit.numbers import Array
from adambounds.audit.prover import holds
from adambounds.caching import cached_property
from adambounds.problems.formulas.symbolic import substituted
from adambounds.theory import descent, paper

THEORY = by_name(paper.definitions(), descent.STEP, descent.DESCENT)

_SLACK = "'s slack"
_REAL = variables.signed(1e-3, 1e3)


@dataclass(frozen=True, eq=False)
class Given(Domain):
    ranges: Mapping[str, sp.Set] = field(default_factory=dict)
    """Of each name whose hypothesis has numbers for ends."""
    multiplied: tuple[sp.Expr, ...] = ()
    """The lower bounds that ``x = low y`` takes to be nonnegative."""

    def witness(self, inputs: Mapping[str, Array]) -> dict[str, Any]:
        return {name: value for name, value in super().witness(inputs).items() if name in self.shown}

    def proves(self, relation: Relation) -> bool:
        """Whether the relation is decided for all inputs that meet the hypotheses."""
        margin = self._resolved(relation.right) - self._resolved(relation.left)
        large = [self._value(name) for name in self.variables if name.endswith(_SLACK)]
        real = [self._value(name) for name, variable in self.variables.items() if variable is _REAL]
        signs = product(*([(x, x), (x, -x)] for x in real if margin.has(x)))
        cases = [substituted(margin, dict(choice)) for choice in signs]
        is_covered = holds(map(self._resolved, self.multiplied), large)  # the substitutions reach every input
        return is_covered and holds(cases, large, relation.is_identity)

    @cached_property
    def _value(self) -> Callable[[str], sp.Expr]:
        """From a name to its value in the free variables."""
        free = {name: sp.Symbol(name, positive=True) for name in self.variables}
        return cache(lambda name: free[name] if name in free else self._resolved(self.definitions[name]))

    def _resolved(self, part: sp.Expr) -> sp.Expr:
        return renamed(self._settled(part), self._value)

    def _settled(self, part: sp.Expr) -> sp.Expr:
        """Drop the pieces that the hypotheses exclude. Those left keep no condition that could mislead."""
        if not part.has(sp.Piecewise):
            return part
        if not isinstance(part, sp.Piecewise):
            return substituted(part, {inner: self._settled(inner) for inner in part.args})
        pieces = []
        for value, condition in part.args:
            truth = condition.xreplace({test: self._truth(test) for test in condition.atoms(sp.Rel)})
            if truth != sp.false:
                pieces.append((self._settled(value), truth if truth == sp.true else _opaque(truth)))
            if truth == sp.true:
                break
        return sp.Piecewise(*pieces)

    def _truth(self, test: sp.Rel) -> Any:
        known, level = self.ranges.get(str(test.lhs)), test.rhs
        if known is None or not level.is_number:
            return test
        signs = {-1: known.inf < level, 0: known.contains(level), 1: known.sup > level}
        answers = {test.func(sign, 0) for sign, possible in signs.items() if possible}
        return answers.pop() if len(answers) == 1 else test


def _opaque(condition: Any) -> Any:
    return sp.Function(f"whether {condition}")(0) > 0


def given(*hypotheses: str, theory: Mapping[str, sp.Expr] = THEORY, **extra: str | sp.Expr) -> Given:
    """All inputs that meet the hypotheses. Other names keep the paper's definitions, or ``extra``'s.

    >>> family = given("X >= 2", "0 <= r <= sqrt(X)")
    >>> [family.proves(link) for link in family.read("1 + r^2 <= X^2 <= 2*X")]
    [True, False]
    """
    definitions, free, ranges, multiplied = {**theory, **define(**extra)}, {}, {}, []
    listed = [part.strip() for text in hypotheses for part in text.split(";")]
    for text in listed:
        match [piece.strip() for piece in re.split(r"([<>=]+|\breal$)", text)]:
            case [name, "=", body]:
                definitions[name] = formula(body)
                if definitions[name].is_number:
                    ranges[name] = sp.FiniteSet(definitions[name])
            case [name, "real", ""]:
                free[name] = _REAL
            case [name, ">" | ">=" as sign, body]:
                low, slack = formula(body), name + _SLACK
                if low.is_number:
                    ranges[name] = sp.Interval(low, sp.oo, sign == ">")
                if low == 0:
                    free[name] = variables.magnitude(1e-6, 1e6)
                else:
                    free[slack], definitions[name] = _slack(sign), low * sp.Symbol(slack)
                    multiplied.append(low)
            case [first, lower, name, upper, last]:
                low, up, slack = formula(first), formula(last), name + _SLACK
                near, far, sign = (low, up, lower) if upper == "<" else (up, low, upper)
                free[slack], definitions[name] = _slack(sign), far + (near - far) / sp.Symbol(slack)
                if low.is_number and up.is_number:
                    ranges[name] = sp.Interval(low, up, lower == "<", upper == "<")
            case _:
                raise ValueError(f"not a hypothesis: {text}")
    about = ", ".join(listed) or "no inputs"
    pinned = [name for name, known in ranges.items() if known.is_FiniteSet]
    shown = (*pinned, *(name.removesuffix(_SLACK) for name in free))
    return Given(about, free, definitions, shown=shown, ranges=ranges, multiplied=tuple(multiplied))


def _slack(sign: str) -> variables.Variable:
    least = 1 if "=" in sign else 1 + 1e-6
    return variables.scalar(lambda x: least + 1e4 * x**8)
