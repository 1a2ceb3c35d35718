"""Saved certificates: reading one, and deciding each of its conditions again, with no search."""

import json
import os
from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

from adambounds.algorithms.base import plain
from adambounds.document import Block, Documented, Grid, Heading, Paragraph, assignments
from adambounds.errors import InputError, expect, one_of, refuse, shown, unknown
from adambounds.files import PathLike, read_text
from adambounds.parameters import PARAMETERS
from adambounds.setting import MAX_FILE, OPTIONAL, Setting
from adambounds.theorems.certificate import FORMAT, Certificate, Statement, kind_of
from adambounds.theorems.checker import Check, check
from adambounds.theorems.registry import THEOREMS
from adambounds.theorems.wording import promise
from adambounds.version import __version__

_INPUTS = [name for name in PARAMETERS if name not in ("grad_norm", *OPTIONAL)]


def load_certificate(path: PathLike) -> Certificate:
    """The certificate in a JSON file, not yet checked. Exact numerals never pass through a float."""
    text = read_text(path, limit=MAX_FILE)
    try:
        data = json.loads(text, parse_float=str, parse_int=str, object_pairs_hook=_without_repeats)
        statement = _statement(data)
        _expect_keys(
            data, "the file", ["kind", "format", "inputs", "source", "certificate", *statement.choices]
        )
        _expect_keys(data["inputs"], "inputs", _INPUTS, OPTIONAL)
        required = [name for name in statement.numbers if name not in statement.optional]
        _expect_keys(data["certificate"], "certificate", ["route", *required], statement.optional)
        return Certificate(
            statement,
            Setting(source=data["source"], **data["inputs"]),
            {name: data[name] for name in statement.choices},
            {name: value for name, value in data["certificate"].items() if name != "route"},
        )
    except json.JSONDecodeError as error:
        raise InputError(f"{shown(path)} is not JSON: {error}") from None
    except RecursionError:
        raise InputError(f"{shown(path)}: values must be numbers, not nested lists") from None
    except InputError as error:
        raise InputError(f"{shown(path)}: {error}") from None


def _statement(data: Any) -> Statement:
    kinds = {kind_of(name): theorem.routes for name, theorem in THEOREMS.items() if theorem.statements}
    if not isinstance(data, dict) or data.get("kind") not in list(kinds):
        raise InputError(f'not a saved certificate, which has a "kind" such as "{next(iter(kinds))}"')
    if data.get("format") != str(FORMAT):
        raise refuse("format", data.get("format"), f"this release reads format {FORMAT}")
    routes, numbers = kinds[data["kind"]], data.get("certificate")
    if not isinstance(numbers, dict):
        raise refuse("certificate", numbers, "must be a JSON object")
    one_of("route", numbers.get("route"), routes)
    return routes[numbers["route"]]


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    """A reader and a parser could believe different copies of a repeated key."""
    data: dict[str, Any] = {}
    for key, value in pairs:
        if key in data:
            raise InputError(f"{shown(key)} is given twice")
        data[key] = value
    return data


def _expect_keys(data: Any, where: str, required: Collection[str], optional: Collection[str] = ()) -> None:
    """Nothing takes a default, and nothing unchecked rides along."""
    if not isinstance(data, dict):
        raise refuse(where, data, "must be a JSON object")
    known = [*required, *optional]
    if strangers := [key for key in data if key not in known]:
        raise unknown("key", strangers[0], known)
    if missing := [key for key in required if key not in data or (where == "inputs" and data[key] is None)]:
        raise InputError(f"{where} lacks {', '.join(missing)}")


@dataclass(frozen=True)
class Recheck(Documented):
    """A certificate and the checker's verdict on it."""

    certificate: Certificate
    check: Check

    @property
    def accepted(self) -> bool:
        return self.check.accepted

    @property
    def vacuous(self) -> bool | None:
        """Judged by the largest initial gradient that the constants allow."""
        certificate = self.certificate
        return certificate.setting.steepest_start**2 <= certificate.S if self.accepted else None

    def blocks(self) -> list[Block]:
        certificate, statement = self.certificate, self.certificate.statement
        family, values = statement.identity.family, certificate.setting.values
        inputs = {name: x for name, x in values.items() if name != "grad_norm" and not family.ignores(name)}
        rows = [(name, statement.conditions[name], status) for name, status in self.check.statuses.items()]
        return [
            Heading(f"Certificate of {statement.identity.title}, route {certificate.route}"),
            Paragraph(assignments(inputs)),
            Grid(("condition", "statement", "status"), rows),
            Paragraph(self._verdict() if self.accepted else "Rejected: this certificate guarantees nothing."),
        ]

    def _verdict(self) -> str:
        certificate, statement, setting = (
            self.certificate,
            self.certificate.statement,
            self.certificate.setting,
        )
        chosen = {name: value for name, value in certificate.choices.items() if value is not None}
        height = self.check.height(4)
        sentences = [
            f"Accepted, by {statement.identity.origin}.",
            promise(statement.identity.family, chosen, statement.claim, setting.delta, height=bool(height)),
            f"With {assignments(chosen)}, the bound is at most {certificate.S}.",
        ]
        if height:
            sentences.append(f"The height is at most {height}.")
        if self.vacuous:
            sentences.append("The bound is vacuous.")
        sentences.append(f"The file calls the constants {setting.source}; they are not checked here.")
        if setting.source == "fitted":
            sentences.append("Fitted constants give only an estimate.")
        return " ".join(sentences)

    def as_dict(self) -> dict[str, Any]:
        certificate, statement = self.certificate, self.certificate.statement
        height = self.check.height(4) if self.accepted else None
        return {
            "version": __version__,
            "accepted": self.accepted,
            "theorem": statement.identity.name,
            "algorithm": certificate.algorithm.name,
            "statistic": statement.claim.statistic.name,
            "criterion": statement.claim.criterion,
            "inputs": certificate.setting.as_dict(),
            **{"alpha" if name == "lr" else name: plain(x) for name, x in certificate.choices.items()},
            "bound": str(certificate.S) if self.accepted else None,
            "vacuous": self.vacuous,
            "height": height and str(height),
            "certificate": certificate.as_dict(),
            "claims": [
                {"id": name, "status": status, "statement": statement.conditions[name]}
                for name, status in self.check.statuses.items()
            ],
        }


def recheck(certificate: Certificate | PathLike) -> Recheck:
    """Decide the theorem's conditions for a certificate, or a saved one, in ball arithmetic."""
    if isinstance(certificate, str | os.PathLike):
        certificate = load_certificate(certificate)
    expect(Certificate, "certificate", certificate)
    return Recheck(certificate, check(certificate))
