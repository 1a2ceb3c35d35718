"""How a claim is declared."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any, Literal, NamedTuple, get_args

from adambounds.audit.domain import Domain
from adambounds.audit.given import given

Domains = Sequence[Domain] | Callable[[], Sequence[Domain]]

Kind = Literal["algebraic", "ledger", "objective", "pathwise", "conditional", "probabilistic", "assembly"]
KINDS = get_args(Kind)


class Part(NamedTuple):
    """Statements, each of which must hold on every one of the families."""

    families: Domains
    statements: tuple[str, ...]
    is_needed: bool = True
    is_attempted: bool = True

    def domains(self) -> Sequence[Domain]:
        return self.families() if callable(self.families) else self.families


def on(families: Domains | Domain, *statements: str) -> Part:
    return Part((families,) if isinstance(families, Domain) else families, statements)


def when(cases: str | Sequence[str], *statements: str, **definitions: Any) -> Part:
    """Statements to prove from hypotheses, which ``given`` reads. A list of hypotheses is a list of cases."""
    listed = [cases] if isinstance(cases, str) else cases
    return Part(cache(lambda: [given(*filter(None, [case]), **definitions) for case in listed]), statements)


def sampled(part: Part) -> Part:
    """Search only: for statements that are known to be beyond the prover."""
    return part._replace(is_attempted=False)


def also(part: Part) -> Part:
    """A cross-check: it can refute the claim, but the claim's proof does not wait for it."""
    return part._replace(is_needed=False, is_attempted=False)


@dataclass(frozen=True)
class Claim:
    id: str
    source: str
    kind: Kind
    summary: str
    parts: tuple[Part, ...]
    rests_on: str = ""
    """What the claim needs beyond its parts. With anything here, it is never called proved."""
    erratum: int | None = None
    is_false: bool = False
    """A known erratum, whose refutation is expected."""

    @property
    def theorem(self) -> str:
        return own_theorem(self.id) or "paper"


def own_theorem(id: str) -> str | None:
    """The ids of this project's own theorems begin with their name and a dot."""
    name, dot, _ = id.partition(".")
    return name if dot and name.isalpha() else None


def claim(id: str, source: str, kind: Kind, summary: str, *parts: Part, **notes: Any) -> Claim:
    return Claim(id, source, kind, summary, parts, **notes)
