"""Every claim, and how a user picks some."""

import re
from collections.abc import Iterable

from adambounds.audit.claim import KINDS, Claim
from adambounds.audit.claims import descent, lower, sgd, sharp, stock, theorem, tools
from adambounds.errors import InputError, refuse, shown, suggestion, unknown

CATALOGUE: dict[str, Claim] = {
    claim.id: claim
    for module in (tools, descent, theorem, lower, sharp, stock, sgd)
    for claim in module.CLAIMS
}


def _key(text: str) -> str:
    """So that "Lemma C.4" meets "lemmac4", and "(38)" meets "38"."""
    return re.sub(r"[\s()]|(?<=[a-z])\.", "", text.lower())


def _matching(selector: str) -> list[Claim]:
    key = _key(selector)
    if named := [claim for claim in CATALOGUE.values() if key in (claim.theorem, claim.kind, _key(claim.id))]:
        return named
    wanted = {
        re.sub("^eq(uation)?", "", key),
        *(title + key for title in ("lemma", "theorem", "proposition")),
    }
    cited = [c for c in CATALOGUE.values() if wanted & {_key(place) for place in c.source.split(",")}]
    if re.search("[<>≤≥]|==", selector):
        raise refuse("claim", selector, "names no claim; give a lemma of your own as --inequality")
    if not cited:
        hint = suggestion(selector, [*CATALOGUE, *KINDS]) or "verify, with no claim named, lists them all"
        raise InputError(f"unknown claim {shown(selector)}: {hint}")
    return cited


def select(selectors: Iterable[str] = (), kinds: Iterable[str] = ()) -> list[Claim]:
    """The claims that match any selector (all, if there is none) and are of one of the kinds.

    A selector is an id, an equation's number, a lemma or theorem, a kind, or a theorem's name.

    >>> [claim.id for claim in select(["Lemma C.4"], ["pathwise"])]
    ['lemmaC4a', 'lemmaC4b']
    """
    selectors, kinds = list(selectors), list(kinds)
    for kind in kinds:
        if _key(kind) not in KINDS:
            raise unknown("kind", kind, KINDS)
    ids = {claim.id for selector in selectors for claim in _matching(selector)} or set(CATALOGUE)
    allowed = set(map(_key, kinds)) or KINDS
    chosen = [claim for claim in CATALOGUE.values() if claim.id in ids and claim.kind in allowed]
    if not chosen:
        raise refuse("kind", ", ".join(kinds), f"must be that of some claim among {', '.join(selectors)}")
    return chosen
