"""The questions that users ask of one theorem or of all: bound, horizon and explain."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache
from importlib import import_module
from typing import Any, overload

from adambounds.arithmetic.exact import Numeral
from adambounds.document import Block, Documented, Grid, Heading
from adambounds.errors import expect, refuse, unknown
from adambounds.setting import Setting, require
from adambounds.theorems.request import DIGITS, Request, read_request
from adambounds.theorems.result import Answer, Result

THEOREMS = {"paper": "adambounds.theorems.paper.theorem", "sharp": "adambounds.theorems.sharp.theorem"}
"""Each module has ``bound``, ``horizon`` and ``explain``."""


@cache
def theorem_module(name: str) -> Any:
    if name not in THEOREMS:
        raise unknown("theorem", name, THEOREMS)
    return import_module(THEOREMS[name])


def chosen_theorems(theorem: str | None, request: Request) -> tuple[str, ...]:
    """The theorems to ask: all of them by default."""
    if theorem is None:
        return tuple(THEOREMS)
    theorem_module(theorem)
    if theorem == "paper" and (request.tune or request.route):
        name, value = ("tune", ",".join(request.tune)) if request.tune else ("route", request.route)
        raise refuse(name, value, "applies only to the sharp theorem, not to theorem = paper")
    return (theorem,)


def ask(theorem: str, setting: Setting, request: Request, neighbour: Result | None = None) -> Result:
    """One theorem's horizon if the request has a target, and otherwise its bound."""
    expect(Setting, "setting", setting)
    if request.target is not None:
        return theorem_module(theorem).horizon(setting, request.target, request)
    if setting.T is None:
        require(("T",), setting.values)
    return theorem_module(theorem).bound(setting, request, neighbour)


def answer(setting: Setting, theorem: str | None, request: Request) -> Answer:
    results = {name: ask(name, setting, request) for name in chosen_theorems(theorem, request)}
    return Answer(setting, request, results)


@overload
def bound(setting: Setting, *, theorem: str, **options: Any) -> Result: ...
@overload
def bound(setting: Setting, *, theorem: None = None, **options: Any) -> Answer: ...
def bound(
    setting: Setting,
    *,
    theorem: str | None = None,
    criterion: str = "probability",
    digits: int = DIGITS,
    route: str | None = None,
    tune: str | Iterable[str] = (),
    **numbers: Numeral | None,
) -> Result | Answer:
    """The stepsize and what it guarantees, by ``theorem`` ("paper" or "sharp") or by both side by side.

    Give ``alpha_bar`` or ``lr`` to ask about your own stepsize. ``criterion`` may be "expectation", with
    ``A_tail`` as in (19). ``route`` and ``tune`` steer the sharp theorem. Stepsizes are rounded down and
    bounds up, and ``digits`` digits of each are certified.

    >>> bound(Setting.preset("quadratic"), theorem="paper", digits=4).text("alpha_bar")
    '4.942e-136'
    """
    request = read_request(criterion, digits, route, tune, **numbers)
    if theorem is None:
        return answer(setting, None, request)
    chosen_theorems(theorem, request)
    return ask(theorem, setting, request)


@overload
def horizon(setting: Setting, *, target: Numeral, theorem: str, **options: Any) -> Result: ...
@overload
def horizon(setting: Setting, *, target: Numeral, theorem: None = None, **options: Any) -> Answer: ...
def horizon(
    setting: Setting, *, target: Numeral, theorem: str | None = None, **options: Any
) -> Result | Answer:
    """The least ``T``, rounded up, whose bound is at most ``target``. The options are those of ``bound``.

    >>> horizon(Setting.preset("quadratic"), target="0.01", theorem="paper", digits=3).T
    exact('1.47e332')
    """
    if target is None:
        raise refuse("target", target, "must be a number above 0")
    return bound(setting, theorem=theorem, target=target, **options)


@dataclass(frozen=True, repr=False, eq=False)
class Explanation(Documented):
    """An answer, and for each theorem where its size comes from."""

    answer: Answer
    sections: dict[str, list[Block]]

    def blocks(self) -> list[Block]:
        blocks = self.answer.blocks()
        for theorem, section in self.sections.items():
            blocks += [Heading(f"Where the {theorem} bound comes from"), *section] * bool(section)
        return blocks

    def as_dict(self) -> dict[str, Any]:
        def data(block: Block) -> Any:
            if isinstance(block, Grid):
                return [dict(zip(block.header, row, strict=True)) for row in block.rows]
            return block.text

        sections = {theorem: list(map(data, section)) for theorem, section in self.sections.items()}
        return {**self.answer.as_dict(), "explanation": sections}

    def __repr__(self) -> str:
        return str(self)


def explain(setting: Setting, *, theorem: str | None = None, **options: Any) -> Explanation:
    """The bound, factor by factor, and the branch that was taken. The options are those of ``bound``."""
    found = answer(setting, theorem, read_request(**options))
    return Explanation(found, {r.theorem: theorem_module(r.theorem).explain(r) for r in found})
