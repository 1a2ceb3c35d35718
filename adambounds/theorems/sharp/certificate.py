"""A certificate of the sharp bound, and its JSON file. Holding one proves nothing: see ``checker``."""

from __future__ import annotations

import json
from dataclasses import dataclass
from typing import Any

from adambounds.arithmetic.exact import Exact, positive
from adambounds.errors import InputError, refuse, shown, unknown
from adambounds.files import PathLike, read_text, write_atomically
from adambounds.setting import BY_COORDINATE, PARAMETERS, Setting, require
from adambounds.theorems.request import ROUTES

NUMBERS = ("G_z", "Q", "S", "delta1", "eta", "eta_prime")
STEPSIZES = ("alpha_bar", "lr")

KIND = "adambounds sharp certificate"
FORMAT = 1
"""The version of the file format. It changes whenever the formulas of a route do."""

_INPUTS = tuple(
    name for name in PARAMETERS if name not in ("grad_norm", *BY_COORDINATE)
)  # the theorem needs only the gap
_KEYS = ("kind", "format", "inputs", "source", *STEPSIZES, "certificate")


@dataclass(frozen=True)
class Certificate:
    """The claim that the average squared gradient is at most ``S``, with the numbers that prove it.

    It is made for two stepsizes, ``alpha_bar / sqrt(T)`` and ``lr``, which differ only by rounding.
    """

    setting: Setting
    alpha_bar: Exact
    lr: Exact
    route: str
    G_z: Exact
    Q: Exact
    S: Exact
    delta1: Exact
    eta: Exact
    eta_prime: Exact

    def __post_init__(self) -> None:
        require(("T",), self.setting.values)
        if self.route not in ROUTES:
            raise unknown("route", self.route, ROUTES)
        for name in (*STEPSIZES, *NUMBERS):
            object.__setattr__(self, name, positive(getattr(self, name), name))

    @property
    def numbers(self) -> dict[str, Exact]:
        return {name: getattr(self, name) for name in NUMBERS}

    def as_dict(self) -> dict[str, str]:
        """The route and the six numbers, in full."""
        return {"route": self.route, **{name: str(value) for name, value in self.numbers.items()}}

    def to_json(self) -> str:
        data = {
            "kind": KIND,
            "format": FORMAT,
            "inputs": {name: str(self.setting.values[name]) for name in _INPUTS},
            "source": self.setting.source,
            **{name: str(getattr(self, name)) for name in STEPSIZES},
            "certificate": self.as_dict(),
        }
        return json.dumps(data, indent=2) + "\n"

    def save(self, path: PathLike) -> None:
        """Write the file that ``load_certificate`` and ``adambounds verify`` read."""
        write_atomically(path, self.to_json())


def load_certificate(path: PathLike) -> Certificate:
    """The certificate in a JSON file, not yet checked. Numerals never pass through a float."""
    text = read_text(path, limit=200_000)
    try:
        data = json.loads(text, parse_float=str, parse_int=str, object_pairs_hook=_without_repeats)
        if not isinstance(data, dict) or data.get("kind") != KIND:
            raise InputError(f'not a saved certificate, which has "kind": "{KIND}"')
        if data.get("format") != str(FORMAT):
            raise refuse("format", data.get("format"), f"this release reads format {FORMAT}")
        data = _with_keys(data, _KEYS, "the file")
        setting = Setting(source=data["source"], **_with_keys(data["inputs"], _INPUTS, "inputs"))
        numbers = _with_keys(data["certificate"], ("route", *NUMBERS), "certificate")
        return Certificate(setting, data["alpha_bar"], data["lr"], **numbers)
    except json.JSONDecodeError as error:
        raise InputError(f"{shown(path)} is not JSON: {error}") from None
    except RecursionError:
        raise InputError(f"{shown(path)}: values must be numbers, not nested lists") from None
    except InputError as error:
        raise InputError(f"{shown(path)}: {error}") from None


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    """A reader and a parser could believe different copies of a repeated key."""
    data: dict[str, Any] = {}
    for key, value in pairs:
        if key in data:
            raise InputError(f"{shown(key)} is given twice")
        data[key] = value
    return data


def _with_keys(data: Any, keys: tuple[str, ...], where: str) -> dict[str, Any]:
    """``data``, if it has exactly ``keys``: nothing takes a default, and nothing unchecked rides along."""
    if not isinstance(data, dict):
        raise refuse(where, data, "must be a JSON object")
    for key in data:
        if key not in keys:
            raise unknown("key", key, keys)
    if missing := [key for key in keys if data.get(key) is None]:
        raise InputError(f"{where} lacks {', '.join(missing)}")
    return data
