"""From what a user gives to the parts of an instance: its objective, its noise and its start."""

from __future__ import annotations

import re
from collections.abc import Iterable
from dataclasses import MISSING, fields
from fractions import Fraction
from typing import Any, TypeGuard

from adambounds.errors import InputError, refuse, unknown
from adambounds.problems.backends import rational
from adambounds.problems.formulas.catalogue import CATALOGUE
from adambounds.problems.formulas.objectives import Callables, Objective, read_formula
from adambounds.problems.hard import HARD, plateau, staircase
from adambounds.problems.noise import LAWS, Law

MAX_DIMENSION = 10**6
MAX_LAWS = 16
_SEPARATOR = re.compile(r"[+,](?=\s*[A-Za-z])")


def read_start(start: Any) -> tuple[Fraction, ...]:
    if isinstance(start, str):
        start = start.split(",")
    elif hasattr(start, "tolist"):
        start = start.tolist()
    point = list(start) if isinstance(start, Iterable) else [start]
    if not 1 <= len(point) <= MAX_DIMENSION:
        raise refuse("start", f"{len(point)} numbers", f"must be 1 to {MAX_DIMENSION} numbers")
    return tuple(rational(x, "start") for x in point)


def read_objective(objective: Any, gradient: Any, d: int | None) -> Objective:
    if callable(objective):
        if not callable(gradient):
            raise refuse("gradient", gradient, "must be a callable too, when the objective is one")
        return Callables(objective, gradient, d or 1)
    if gradient is not None:
        raise refuse("gradient", gradient, "is only for an objective that is a callable")
    if isinstance(objective, str):
        name = objective.strip().lower()
        if name.isalpha() and len(name) > 2 and name not in CATALOGUE:
            raise unknown("objective", objective, [*CATALOGUE, *HARD.values()])
        return read_formula(CATALOGUE.get(name, objective), d)
    if not isinstance(objective, Objective):
        raise refuse("objective", objective, "must be a formula as text, a catalogue name or a callable")
    if not objective.is_summed and d not in (None, objective.width):
        raise refuse("d", d, f"must be {objective.width}, the number of the objective's variables")
    return objective


def names_hard_instance(objective: Any) -> TypeGuard[str]:
    return isinstance(objective, str) and _parts(objective)[0] in HARD


def read_hard(text: str) -> tuple[Objective, Law]:
    name, *numbers = _parts(text)
    if len(numbers) != HARD[name].count(":"):
        raise refuse("objective", text, f"must have the form {HARD[name]}")
    return plateau(*numbers) if name == "plateau" else staircase(*numbers)


def read_noise(noise: str | Law | Iterable[str | Law] | None) -> tuple[Law, ...]:
    """Laws from text such as "gaussian:1" or "student:3:0.5 + spike:100:1e-4", or from a list.

    >>> [str(law) for law in read_noise(["none", "Student:3"])]
    ['student:3:1']
    """
    if isinstance(noise, str):
        items: Iterable[Any] = _SEPARATOR.split(noise)
    else:
        items = noise if isinstance(noise, Iterable) else [noise]
    laws: list[Law] = []
    for item in items:
        if isinstance(item, str):
            laws += read_noise(item) if _SEPARATOR.search(item) else _read_law(item)
        elif isinstance(item, Law):
            laws.append(item)
        elif item is not None:
            raise refuse("noise", item, "must be text such as gaussian:1, or a list of such")
        if len(laws) > MAX_LAWS:
            raise InputError(f"noise: must add at most {MAX_LAWS} laws")
    return tuple(laws)


def _read_law(text: str) -> list[Law]:
    name, *numbers = _parts(text)
    if name == "none" and not numbers:
        return []
    if name not in LAWS:
        raise unknown("noise", text if name == "none" else name, ["none", *LAWS])
    slots = fields(LAWS[name])
    if not sum(slot.default is MISSING for slot in slots) <= len(numbers) <= len(slots):
        raise refuse("noise", text, f"must have the form {LAWS[name].usage()}")
    return [LAWS[name](*numbers)]


def _parts(text: str) -> list[str]:
    return [part.strip() for part in text.lower().split(":")]
