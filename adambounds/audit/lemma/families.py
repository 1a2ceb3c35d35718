"""The families of inputs that a user's inequality can be about, and which of them it names."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from adambounds.audit.claim import CONDITIONAL, OBJECTIVE, PATHWISE, PROBABILISTIC, Domains, Kind, on
from adambounds.audit.domain import Domain
from adambounds.audit.domains.objectives import objectives
from adambounds.audit.domains.oracles import STEPS, TREE
from adambounds.audit.domains.runs import RUNS, SPLIT_RUNS
from adambounds.audit.lemma.hypotheses import read_hypotheses
from adambounds.audit.lemma.reading import axes_of, check_acyclic
from adambounds.audit.variables import signed
from adambounds.errors import refuse

FAMILIES: dict[str, tuple[Kind, Domains]] = {
    "runs": (PATHWISE, RUNS),
    "split": (PATHWISE, SPLIT_RUNS),
    "step": (CONDITIONAL, STEPS),
    "tree": (PROBABILISTIC, (TREE,)),
    "objective": (OBJECTIVE, objectives),
}

_COMMON_LETTERS = {"p", "q", "u", "w", "x1", "x2"}  # alone, these do not point to a family


def family_of(text: str, assume: Sequence[str]) -> str:
    """The first family that has every operator, and every name that no hypothesis mentions."""
    mentioned = read_hypotheses(assume, Domain("", {}, {}).parsed).names
    words = set(Domain.words(text)) - mentioned
    lacking = {
        name: set(on(domains).domains()[0].lacks(text)) - mentioned for name, (_, domains) in FAMILIES.items()
    }
    on_run = "split" if {"h", "xi"} & (words | mentioned) else "runs"
    if not lacking["runs"] - _COMMON_LETTERS:
        return on_run
    complete = [name for name in FAMILIES if not lacking[name]]
    with_operators = [name for name in FAMILIES if lacking[name] <= words]
    found = (complete or with_operators)[0]
    return on_run if found == "runs" else found


def narrowed(domain: Domain, assume: Sequence[str], text: str) -> Domain:
    """A family under a user's hypotheses, whose new names are real numbers. ``text`` must fit it."""
    if not assume:
        domain.read(text)
        return domain
    given = read_hypotheses(assume, domain.parsed)
    free = sorted(given.names - domain.names - set(given.definitions))
    if taken := set(given.definitions) & domain.names:
        raise refuse("assume", min(taken), f"must not be defined anew on {domain.about}; bound it instead")
    if any(map(axes_of, free)) or "integer" in given.declared.values():
        raise refuse("assume", "; ".join(given.texts), f"may add only real numbers to {domain.about}")
    check_acyclic(given.definitions)
    domain = domain.where(
        ", ".join(given.texts), **dict.fromkeys(free, signed(1e-6, 1e6)), **given.definitions
    )
    domain.read(text)
    return replace(domain, hypotheses=(*domain.hypotheses, *given.inequalities))
