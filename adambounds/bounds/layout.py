"""How a table is shown: its columns and its caption, as a grid, as JSON and as a pandas frame."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Iterable, Mapping
from fractions import Fraction
from typing import TYPE_CHECKING, Any

from adambounds.arithmetic.exact import Exact, exact
from adambounds.bounds.cells import Cell
from adambounds.document import Block, Grid, Noted, Paragraph, assignments
from adambounds.errors import refuse, unknown
from adambounds.parameters import PARAMETERS
from adambounds.setting import PROBLEM
from adambounds.theorems.registry import THEOREMS
from adambounds.theorems.values import HEADLINE, safe_side
from adambounds.theorems.wording import promise, shared_criterion
from adambounds.version import __version__

if TYPE_CHECKING:
    from pandas import DataFrame

    from adambounds.bounds.tables import Table

COLUMNS = ("alpha_bar", "lr", "bound", "height", "beta2", *PARAMETERS)


def read_columns(columns: str | Iterable[str]) -> tuple[str, ...]:
    if not isinstance(columns, Iterable):
        raise refuse("columns", columns, "must name the columns, such as lr,bound")
    words = columns.split(",") if isinstance(columns, str) else columns
    names = [str(word).strip().replace("-", "_") for word in words if word != ""]
    for name in names:
        if name not in (*COLUMNS, "alpha"):
            raise unknown("column", name, COLUMNS)
    return tuple("alpha" if name == "lr" else name for name in names)


def _solved(table: Table, theorem: str) -> list[str]:
    """The parameters that the theorem works out at each point, besides its stepsize."""
    tuned = [name for name in THEOREMS[theorem].tunable if name in table.request.tune and name != "lr"]
    return ["T", *tuned] if table.request.target else tuned


def _held(table: Table, given: Mapping[str, Any]) -> dict[str, Any]:
    """``given`` and the options, but for what is varied, or belongs to none of these algorithms."""
    families = [THEOREMS[theorem].identity.family for theorem in table.theorems]
    given = {**given, **table.request.numbers, **table.request.options}
    return {
        name: value
        for name, value in given.items()
        if name not in ("source", "start", *table.axes) and not all(each.ignores(name) for each in families)
    }


def _choosers(table: Table) -> dict[str, list[str]]:
    """For each parameter that has another value at each point, the theorems that choose it."""
    request, choosers = table.request, defaultdict(list)
    for theorem in (THEOREMS[name] for name in table.theorems):
        # An lr that can be tuned has a default, and any other is chosen unless it is given.
        chooses_lr = "lr" in request.tune if "lr" in theorem.tunable else not request.stepsize
        tuned = [name for name in _solved(table, theorem.name) if name != "T"]
        for name in [*tuned, "lr"] if chooses_lr else tuned:
            choosers[name].append(theorem.name)
    return choosers


def caption(table: Table) -> list[str]:
    promises: dict[str, list[str]] = {}
    for name in table.theorems:
        identity, height = THEOREMS[name].identity, "height" in table.columns
        text = promise(identity.family, table.request.options, table.claims[name], "delta", height=height)
        promises.setdefault(text, []).append(f"{name}: {identity.origin}")
    claims = [f"{text} {'; '.join(origins)}." for text, origins in promises.items()]
    for name in table.theorems:
        if not THEOREMS[name].statements:  # a certificate is checked at the printed digits
            claims.append(
                f"{THEOREMS[name].identity.title.capitalize()} is for its stepsize before rounding."
            )
    if table.request.target:
        claims.append("Each bound is at its own T, the least horizon found with bound <= target.")

    sentences = [" ".join(claims)]
    for name, given in table.settings.items():
        held = _held(table, given)
        held |= {key: _unless_chosen(table, key, by, held.get(key)) for key, by in _choosers(table).items()}
        kind = "Estimates, not guarantees, from" if given["source"] == "fitted" else "With"
        sentence = f"{kind} {given['source']} constants: {assignments(held)}."
        sentences.append(f"{name}: {sentence}" if name else sentence)
    return sentences


def _unless_chosen(table: Table, name: str, choosers: list[str], value: Exact | None) -> str:
    """A bound holds only at the value that its theorem chose, which no choice of columns may hide."""
    how = f"{'tuned' if name in table.request.tune else 'chosen'} at each point"
    if len(choosers) == len(table.theorems):
        return how
    how += f" for {', '.join(choosers)}"
    return how if value is None else f"{value} ({how})"


def _note(table: Table, cell: Cell) -> str:
    if cell.reason:
        return cell.reason
    notes = ["vacuous"] if cell.vacuous else []
    if cell.claim != table.claims[cell.theorem]:
        notes.append(f"for {cell.claim}")
    return ", ".join(notes)


def blocks(table: Table) -> list[Block]:
    names = {
        theorem: table.columns
        or (*_solved(table, theorem), *THEOREMS[theorem].identity.family.stepsizes, "bound")
        for theorem in table.theorems
    }
    titles = {"alpha": "lr", "bound": "estimate" if table.source == "fitted" else "bound"}
    header = [f"{theorem} {titles.get(name, name)}" for theorem in table.theorems for name in names[theorem]]

    def line(cells: tuple[Cell, ...]) -> list[str]:
        texts, notes = list(map(str, cells[0].inputs.values())), []
        for cell in cells:
            texts += [cell.text(name) or "" for name in names[cell.theorem]]
            if note := _note(table, cell):
                shown = names[cell.theorem]
                place = shown.index("bound") - len(shown) if "bound" in shown else -1
                texts[place] = Noted(texts[place], note)
                notes.append(f"{cell.theorem}: {note}" if len(cells) > 1 else note)
        return [*texts, "; ".join(notes)]

    grid = Grid((*table.axes, *header, "note"), map(line, table.points()), keys=len(table.axes))
    return [grid, *map(Paragraph, caption(table))]


def _about(table: Table, cell: Cell) -> dict[str, Any]:
    return {
        "vacuous": cell.vacuous,
        "reason": cell.reason or None,
        "algorithm": THEOREMS[cell.theorem].identity.family.named(table.request.options)[0],
        "statistic": cell.claim.statistic.name,
        "criterion": cell.claim.criterion,
    }


def _claims_may_vary(table: Table) -> bool:
    """Whether a theorem picks its own criterion, for problems that differ from cell to cell."""
    is_picked = not table.request.criterion_given and any(THEOREMS[name].choose for name in table.theorems)
    return is_picked and not table.axes.keys().isdisjoint(("setting", *PROBLEM))


def stream(table: Table) -> dict[str, Any]:
    names = {theorem: (*_solved(table, theorem), *HEADLINE, *table.columns) for theorem in table.theorems}

    def fields(cell: Cell) -> dict[str, Any]:
        return {name: cell.text(name, scientific=True) for name in names[cell.theorem]} | _about(table, cell)

    def record(cells: tuple[Cell, ...]) -> dict[str, Any]:
        inputs = {name: str(value) for name, value in cells[0].inputs.items()}
        return {"inputs": inputs, "results": {cell.theorem: fields(cell) for cell in cells}}

    criterion = None if _claims_may_vary(table) else shared_criterion(table.claims.values())
    options: dict[str, Any] = {"criterion": criterion, "digits": table.request.digits, "source": table.source}
    if table.request.tune:
        options["tune"] = list(table.request.tune)
    return {
        "version": __version__,
        "inputs": {name: str(value) for name, value in _held(table, table.fixed).items()} | options,
        "labels": {theorem: THEOREMS[theorem].identity.origin for theorem in table.theorems},
        "caption": " ".join(caption(table)),
        "cells": map(record, table.points()),
    }


def frame(table: Table) -> DataFrame:
    from pandas import DataFrame

    def record(cell: Cell) -> dict[str, Any]:
        found: dict[str, Any] = {k: float(v) if isinstance(v, Exact) else v for k, v in cell.inputs.items()}
        found["theorem"] = cell.theorem
        for name in table.columns or (*_solved(table, cell.theorem), *HEADLINE):
            title, text = "lr" if name == "alpha" else name, cell.text(name)
            found |= {title: _safe_float(name, text), f"{title}_text": text}
        return found | _about(table, cell)

    made = DataFrame(map(record, table))
    made.attrs["caption"] = " ".join(caption(table))
    return made


def _safe_float(name: str, text: str | None) -> float:
    if text is None:
        return math.nan
    if text.startswith("1 - "):  # a beta2 that is 1 as a float
        return 1.0
    value, side = exact(text), safe_side(name)
    nearest = float(value)
    binary = Fraction(nearest) if math.isfinite(nearest) else nearest  # not the decimal that it prints as
    is_safe = name not in HEADLINE or (value <= binary if side > 0 else value >= binary)
    return nearest if is_safe else math.nextafter(nearest, side * math.inf)
