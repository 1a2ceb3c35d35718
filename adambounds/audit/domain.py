"""A family of inputs: the variables that pick one member, and the definitions of its quantities."""

import re
from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import cache, partial
from typing import Any, Self

import numpy as np
import sympy as sp

from adambounds.arithmetic.rigorous import ELEMENTARY
from adambounds.audit.definedness import lost_guards
from adambounds.audit.language import (
    FUNCTIONS,
    OPERATORS,
    STEP_OPERATORS,
    Relation,
    any_name,
    define,
    formula,
    relations,
)
from adambounds.audit.numbers import FLOATS, Array
from adambounds.audit.scope import BRANCH, PATH, STEP, Definition, Scope, axes_of
from adambounds.audit.variables import Variable
from adambounds.errors import refuse, unknown
from adambounds.problems.formulas.parser import CONSTANTS, TYPOGRAPHY, parse
from adambounds.problems.formulas.symbolic import substituted

CONTEXTUAL = re.compile(r"\b(at|derivative)\s*\(")
"""The operators that look inside the definitions of the names that they are given."""

_EVALUABLE = {*OPERATORS, *ELEMENTARY, "Abs", "floor", "log1p", "expm1", "sign", "Piecewise", "Max", "Min"}
_AXES = {
    **dict.fromkeys(STEP_OPERATORS, STEP),
    **dict.fromkeys(("taken", "expect", "worst"), PATH),
    "mean": BRANCH,
}


@dataclass(frozen=True, eq=False)
class Domain:
    about: str
    variables: Mapping[str, Variable]
    definitions: Mapping[str, Definition]
    fixed: Mapping[str, Any] = field(default_factory=dict)
    sizes: Mapping[int, int] = field(default_factory=dict)
    effort: float = 1
    """Its share of the standard search."""
    shown: tuple[str, ...] = ()
    """Derived quantities that a witness lists after the inputs."""
    hypotheses: tuple[Relation, ...] = ()
    """Inputs count only if these hold, at every step and coordinate."""
    steps: tuple[Relation, ...] = ()
    """A claim is made only at the steps where these hold."""
    is_literal: bool = False
    """Whether statements are undefined wherever their text is, even if that part cancels."""

    def scope(self, numbers: Any, inputs: Mapping[str, Any]) -> Scope:
        return Scope(numbers, {**self.fixed, **inputs}, self.definitions, self.sizes)

    def decode(self, genes: Array) -> dict[str, Array]:
        inputs, start = {}, 0
        for name, variable in self.variables.items():
            inputs[name], start = variable.decode(genes[start : start + variable.size]), start + variable.size
        return inputs

    def where(self, about: str = "", /, **changes: str | sp.Expr | Variable) -> Self:
        """This family with some quantities defined anew, or handed to the search."""
        variables = {name: change for name, change in changes.items() if isinstance(change, Variable)}
        formulas = define(**{name: change for name, change in changes.items() if name not in variables})
        return replace(
            self,
            about=f"{self.about}, {about}" if about else self.about,
            variables={name: variable for name, variable in self.variables.items() if name not in formulas}
            | variables,
            definitions={**self.definitions, **formulas},
            fixed={name: value for name, value in self.fixed.items() if name not in changes},
        )

    def assuming(self, *hypotheses: str) -> Self:
        """This family without the inputs that break one of the inequalities, which may be strict."""
        links = [link for text in hypotheses for link in relations(text, formula, "hypothesis")]
        about = ", ".join([self.about, *hypotheses])
        return replace(self, about=about, hypotheses=(*self.hypotheses, *links))

    def with_effort(self, effort: float) -> Self:
        return replace(self, effort=effort)

    def witness(self, inputs: Mapping[str, Array]) -> dict[str, Any]:
        """One member's inputs, as numbers and lists."""
        numbers = {name: value for name, value in self.fixed.items() if isinstance(value, int | float)}
        with np.errstate(all="ignore"):
            values = {**inputs, **{name: self.scope(FLOATS, inputs)[name] for name in self.shown}}
        return numbers | {name: np.squeeze(value).tolist() for name, value in values.items()}

    @property
    def names(self) -> set[str]:
        return {*self.variables, *self.fixed, *self.definitions}

    def reached(self, formulas: Iterable[sp.Expr], ends: Collection[str] = ()) -> set[str]:
        """The names that the formulas use, and those that their definitions use, but not past ``ends``."""
        pending, seen = {x.name for formula in formulas for x in formula.free_symbols}, set()
        while pending:
            seen.add(name := pending.pop())
            body = self.definitions.get(name)
            if name not in ends and name not in self.variables and isinstance(body, sp.Basic):
                pending |= {x.name for x in body.free_symbols} - seen
        return seen

    def operators(self, formulas: Collection[sp.Expr]) -> set[str]:
        """The functions that the formulas call, with those in their definitions."""
        bodies = [self.definitions.get(name) for name in self.reached(formulas)]
        parts = [part for part in (*formulas, *bodies) if isinstance(part, sp.Basic)]
        return {type(x).__name__ for part in parts for x in part.atoms(sp.Function)}

    @staticmethod
    def words(text: str) -> list[str]:
        """The names in a statement, calls and constants apart."""
        found = re.findall(r"(?<![\w.])[^\W\d]\w*+(?!\s*\()", text.translate(TYPOGRAPHY))
        return [word for word in found if word not in CONSTANTS]

    def lacks(self, text: str) -> list[str]:
        """The operators and quantities in a statement that mean nothing here."""
        calls = [x for x in re.findall(r"(\w+)\s*\(", text) if x in _AXES and _AXES[x] not in self.sizes]
        return calls + [word for word in self.words(text) if word not in self.names]

    def parsed(self, text: str, name: str = "inequality") -> list[Relation]:
        """The links of a statement, whatever names it uses. ``name`` is what an error calls it."""
        functions: dict[str, Any] = FUNCTIONS | {
            "at": lambda x, name, y: self._at(x, self._changed(name, x), y),
            "derivative": lambda x, name: self._opened(x, name := self._changed(name, x)).diff(name),
        }

        def read(side: str) -> sp.Expr:
            return parse(side, any_name, functions, name) if CONTEXTUAL.search(side) else formula(side, name)

        lost = partial(lost_guards, read=read, at=self._at)
        links = relations(text, read, name, lost if self.is_literal else lambda side: ())
        for side in (side for link in links for side in (link.left, link.right, *link.guards)):
            if side.has(sp.zoo, sp.nan, sp.I):
                raise refuse(name, text, "must be real and finite")
            for part in side.atoms(sp.Function, sp.Derivative):
                if (kind := type(part).__name__) not in _EVALUABLE:
                    raise refuse(name, text, f"must not involve {kind}")
        return links

    def read(self, text: str) -> list[Relation]:
        """The links of a statement, which may use only what this family defines."""
        links, lacking = self.parsed(text), self.lacks(text)
        if lacking and lacking[0] in _AXES:
            raise refuse("inequality", text, f"uses {lacking[0]}, which means nothing on {self.about}")
        if lacking:
            raise unknown("quantity", lacking[0], sorted(self.names))
        return links

    def varying(self, names: Iterable[str], leaves: Collection[str], summaries: Collection[str]) -> set[str]:
        """Those names that depend on one of the leaves, other than through one of the operators."""

        @cache
        def depends(part: sp.Expr) -> bool:
            if not part.is_Symbol:
                return type(part).__name__ not in summaries and any(map(depends, part.args))
            body = self.definitions.get(part.name)
            return part.name in leaves or (
                part.name not in self.variables and isinstance(body, sp.Basic) and depends(body)
            )

        return {name for name in names if leaves and depends(sp.Symbol(name))}

    def _sequences(self, formula: sp.Expr) -> set[str]:
        """The inputs of the formula that vary with the step."""
        inputs = self.reached([formula]) - set(self.definitions)
        return {name for name in inputs if name in ("t", "g", "h") or STEP in axes_of(name)}

    def _unaliased(self, variable: sp.Symbol) -> sp.Symbol:
        """In a lemma about a run, g_t is g."""
        if not variable.is_Symbol:
            raise TypeError
        stem = sp.Symbol(variable.name.rpartition("_")[0])
        return stem if self.definitions.get(variable.name) == stem else variable

    def _changed(self, variable: sp.Symbol, formula: sp.Expr) -> sp.Symbol:
        """Refuse a change that the formula could not follow, as f(x) with no formula for f."""
        name = self._unaliased(variable).name
        is_hidden = name not in self.reached([formula]) or (name == "t" and self._sequences(formula) != {"t"})
        if is_hidden and self.is_literal and self.definitions and not self.variables:
            raise refuse("name", name, f"cannot be changed in {formula}, which is not a formula in it")
        return sp.Symbol(name)

    def _at(self, formula: sp.Expr, variable: sp.Symbol, value: sp.Expr) -> sp.Expr:
        opened = self._opened(formula, variable := self._unaliased(variable))
        is_earlier = any(call.has(variable) for call in opened.atoms(*map(sp.Function, STEP_OPERATORS)))
        if is_earlier and (not self._is_parameter(variable) or self._sequences(value)):
            raise refuse("at", formula, f"changes one step, so it must not take {variable} at other steps")
        return substituted(opened, {variable: value})

    def _is_parameter(self, variable: sp.Symbol) -> bool:
        """Whether it is one number for a whole run, so that a change to it changes the past too."""
        body = self.definitions.get(variable.name, sp.S.Zero)
        return self.is_literal and isinstance(body, sp.Number) and not self._sequences(variable)

    def _opened(self, formula: sp.Expr, variable: sp.Symbol) -> sp.Expr:
        """``formula`` with every definition that involves ``variable`` written out."""

        @cache
        def opened(name: str) -> sp.Expr:
            body = self.definitions.get(name)
            if name == variable.name or name in self.variables or not isinstance(body, sp.Basic):
                return sp.Symbol(name)
            if type(body).__name__ == "previous" and not self._is_parameter(variable):
                return sp.Symbol(name)
            body = renamed(body, opened)
            return body if body.has(variable) else sp.Symbol(name)

        return renamed(formula, opened)


def renamed(formula: sp.Expr, value: Callable[[str], sp.Expr]) -> sp.Expr:
    """Replace each symbol by the value of its name."""
    return substituted(formula, {symbol: value(symbol.name) for symbol in formula.free_symbols})
