"""A theorem's statement, and a certificate for it. Holding one proves nothing: see ``checker``."""

from __future__ import annotations

import json
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from flint import arb

from adambounds.algorithms.base import Algorithm, plain
from adambounds.arithmetic.exact import Exact
from adambounds.arithmetic.generated import Generated
from adambounds.arithmetic.reading import nonnegative, positive
from adambounds.errors import InputError
from adambounds.files import PathLike, write_atomically
from adambounds.parameters import require
from adambounds.setting import Setting
from adambounds.theorems.claims import Claim, Identity

FORMAT = 1
"""The version of the file format."""

Case = Mapping[str, Exact | arb]


@dataclass(frozen=True, kw_only=True, eq=False)
class Statement:
    """One route of a theorem: if all its margins are positive, ``claim`` holds with the bound S."""

    identity: Identity
    route: str
    claim: Claim
    formulas: Generated
    numbers: tuple[str, ...]
    """The positive numbers that a certificate supplies, "S" among them."""
    optional: tuple[str, ...] = ()
    """Those of ``numbers`` that may be 0, and are unless they are given."""
    choices: Mapping[str, Callable[[Any, str], Any]] = field(default_factory=lambda: {"lr": positive})
    """The hyperparameters that are not in the setting, each with its reader."""
    cases: Callable[[Certificate], Sequence[Case]] | None = None
    """The inputs that the choices give, at Arb's current precision, if not lr alone. Each case is checked."""
    heights: tuple[str, ...] = ()
    """The formulas that bound f - f* along the run. The first gives a result's height."""

    @property
    def conditions(self) -> Mapping[str, str]:
        """The name of each margin, and what it says when it is positive."""
        return self.formulas.program.conditions

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Statement) and self.formulas.name == other.formulas.name

    def __hash__(self) -> int:
        return hash(self.formulas.name)


@dataclass(frozen=True)
class Certificate:
    """The numbers that prove a statement's claim for one setting and one algorithm.

    Each choice and each number is an attribute too: ``certificate.lr``, ``certificate.S``.
    """

    statement: Statement = field(repr=False)
    setting: Setting
    choices: Mapping[str, Any] = field(hash=False)
    numbers: Mapping[str, Exact] = field(hash=False)

    def __post_init__(self) -> None:
        require(("T",), self.setting.values)
        statement = self.statement
        numbers = {**dict.fromkeys(statement.optional, 0), **self.numbers}
        if self.choices.keys() != statement.choices.keys() or numbers.keys() != set(statement.numbers):
            names = ", ".join([*statement.choices, *statement.numbers])
            raise InputError(f"a certificate on route {self.route} must give exactly {names}")
        vars(self).update(
            choices={name: read(self.choices[name], name) for name, read in statement.choices.items()},
            numbers={
                name: (nonnegative if name in statement.optional else positive)(numbers[name], name)
                for name in statement.numbers
            },
        )

    def __getattr__(self, name: str) -> Any:
        for group in ("numbers", "choices"):
            if name in vars(self).get(group, ()):
                return vars(self)[group][name]
        raise AttributeError(name)

    @property
    def route(self) -> str:
        return self.statement.route

    @property
    def algorithm(self) -> Algorithm:
        return self.statement.identity.family.member(self.setting, self.choices)

    def replace(self, *, setting: Setting | None = None, **changes: Any) -> Certificate:
        """A copy with another setting, or other choices or numbers."""
        choices = {name: changes.pop(name, value) for name, value in self.choices.items()}
        return replace(
            self, setting=setting or self.setting, choices=choices, numbers={**self.numbers, **changes}
        )

    def as_dict(self) -> dict[str, str]:
        """The route and the numbers, in full."""
        return {"route": self.route, **{name: str(value) for name, value in self.numbers.items() if value}}

    def to_json(self) -> str:
        data = {
            "kind": kind_of(self.statement.identity.name),
            "format": FORMAT,
            "inputs": {name: text for name, text in self.setting.as_dict().items() if name != "grad_norm"},
            "source": self.setting.source,
            **{name: plain(value) for name, value in self.choices.items()},
            "certificate": self.as_dict(),
        }
        return json.dumps(data, indent=2) + "\n"

    def save(self, path: PathLike) -> None:
        """Write the file that ``load_certificate`` and ``adambounds verify`` read."""
        write_atomically(path, self.to_json())


def kind_of(theorem: str) -> str:
    return f"adambounds {theorem} certificate"
