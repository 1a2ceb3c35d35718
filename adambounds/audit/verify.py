"""Running claims: the catalogue's or a user's, on the built-in families or on the user's own inputs."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

from adambounds.arithmetic.exact import Numeral, integer, positive
from adambounds.audit.assembly import Statement
from adambounds.audit.catalogue import select
from adambounds.audit.check import Options, Outcome, Status, check
from adambounds.audit.claim import (
    CONDITIONAL,
    OBJECTIVE,
    PATHWISE,
    PROBABILISTIC,
    Claim,
    Domains,
    Kind,
    Part,
    claim,
    on,
)
from adambounds.audit.domain import Domain
from adambounds.audit.domains.objectives import objectives, of_instance, sublinear_objectives
from adambounds.audit.domains.oracles import STEPS, TREE
from adambounds.audit.domains.runs import RUNS, SPLIT_RUNS
from adambounds.audit.findings import Audit, Finding
from adambounds.audit.language import Relation
from adambounds.audit.recording import Recording, recording
from adambounds.document import Progress
from adambounds.errors import refuse, unknown
from adambounds.problems.backends import rational
from adambounds.problems.formulas.catalogue import Smoothness
from adambounds.problems.instance import Instance
from adambounds.setting import read_parameter, require

MAX_EFFORT = 1000

_OVER: dict[str, tuple[Kind, Domains]] = {
    "runs": (PATHWISE, RUNS),
    "split": (PATHWISE, SPLIT_RUNS),
    "step": (CONDITIONAL, STEPS),
    "tree": (PROBABILISTIC, (TREE,)),
    "objective": (OBJECTIVE, objectives),
}

# fmt: off
_ASSUMPTIONS = [
    claim("assumption3.1", "Assumption 3.1", OBJECTIVE, "f_star is a lower bound", on(objectives, "0 <= F")),
    claim("assumption3.2", "Assumption 3.2", OBJECTIVE, "the constants are valid for this objective",
          on(objectives, "change <= (L0 + Lp*G^p)*reach")),
]
# fmt: on


def verify(
    claims: str | Iterable[str] = (),
    *,
    kind: str | Iterable[str] = (),
    inequality: str | Iterable[str] = (),
    over: str | None = None,
    gradients: Any = None,
    objective: str | None = None,
    seed: Numeral = 0,
    effort: Numeral = 1,
    shrink: Numeral = 1,
    details: bool = False,
    progress: Progress | None = None,
    **parameters: Numeral,
) -> Audit:
    """Check the proofs' claims, or an ``inequality`` of your own; docs/audit.md has the language.

    ``claims`` holds ids, equation numbers or lemmas. With ``gradients`` (an array or a file; then also
    alpha_bar, beta1, eps, v_init, T) the pathwise claims are checked on that run. With ``objective`` (a
    formula; then also L0, Lp, p, d, f_star) the claims about objectives are searched on it. ``effort``
    scales the search, and ``shrink`` multiplies every right side, to show that a check can fail.

    >>> verify("eq26e")["eq26e"]
    <eq26e: no counterexample found, ratio 0.527>
    >>> verify(inequality="Delta <= lam_prev").passed
    False
    """
    options = Options(
        integer(seed, "seed", 0, 2**63), _effort(effort), rational(positive(shrink, "shrink"), "shrink")
    )
    selectors, kinds, statements = map(_listed, (claims, kind, inequality))
    own = _own_inputs(gradients, objective, parameters)
    if over is not None and not statements:
        raise refuse("over", over, "applies only to an inequality of your own")
    chosen = select(selectors, kinds) if selectors or kinds or not statements else []
    if own:
        chosen = _moved(chosen, own)
        if not chosen and not statements:
            subject = "recorded gradients" if objective is None else "this objective"
            raise refuse(
                "claims", ", ".join(selectors + kinds), f"must include one that applies to {subject}"
            )
    if objective is not None:
        chosen = _moved(_ASSUMPTIONS, own) + chosen
    chosen += [_own_claim(text, number, over, own) for number, text in enumerate(statements, 1)]

    findings = []
    for entry in chosen:
        findings.append(examine(entry, options, entry.is_false and entry.id not in selectors))
        if progress:
            progress(len(findings), len(chosen))
    return Audit(tuple(findings), options, details)


def examine(entry: Claim, options: Options, is_excused: bool = False) -> Finding:
    """A claim is as good as its worst inequality."""
    outcomes, statuses = [], [Status.UNREFUTED if entry.rests_on else Status.PROVED]
    for part in entry.parts:
        found = _outcomes(part, options)
        outcomes += found
        statuses += [o.status for o in found if part.is_needed or o.status != Status.UNREFUTED]
    status = max(statuses, key=lambda status: status.severity)
    labels = entry.id, entry.source, entry.kind.value, entry.summary
    return Finding(*labels, status, tuple(outcomes), entry.rests_on, entry.erratum, is_excused)


def _outcomes(part: Part, options: Options) -> list[Outcome]:
    def one(link: Relation, domain: Domain) -> Outcome:
        if isinstance(domain, Recording | Statement):
            return domain.check(link, options)
        return check(link, domain, options, part.is_attempted)

    outcomes = []
    for text in part.statements:
        by_family = [[one(link, domain) for link in domain.read(text)] for domain in part.domains()]
        for rivals in zip(*by_family, strict=True):
            worst = max(rivals, key=lambda outcome: outcome.rank)
            outcomes.append(replace(worst, evaluations=sum(outcome.evaluations for outcome in rivals)))
    return outcomes


def _listed(given: str | Iterable[str]) -> list[str]:
    return [str(given)] if isinstance(given, str | int) else [str(entry) for entry in given]


def _effort(value: Numeral) -> float:
    if not 0.01 <= (effort := float(positive(value, "effort"))) <= MAX_EFFORT:
        raise refuse("effort", value, f"must be from 0.01 to {MAX_EFFORT}")
    return effort


def _own_inputs(gradients: Any, objective: str | None, parameters: dict[str, Any]) -> dict[int, Domain]:
    """The user's family for each built-in one that it stands in for, which is keyed by identity."""
    uses = {
        "gradients": (gradients, ("alpha_bar", "beta1", "eps", "v_init", "T")),
        "objective": (objective, ("L0", "Lp", "p", "d", "f_star")),
    }
    parameters = {name: value for name, value in parameters.items() if value is not None}
    for name, value in parameters.items():
        owner = next((owner for owner, (_, names) in uses.items() if name in names), None)
        if owner is None or uses[owner][0] is None:
            raise refuse(name, value, f"applies only with {owner}" if owner else "has no part in an audit")
    run, shape = ({n: parameters[n] for n in names if n in parameters} for _, names in uses.values())

    own: dict[int, Domain] = {}
    if gradients is not None:
        own[id(RUNS)] = recording(gradients, run.pop("alpha_bar", None), **run)
    if objective is not None:
        instance = Instance(objective, d=shape.pop("d", None), f_star=shape.pop("f_star", None))
        constants = None if shape else instance.objective.smoothness
        if constants is None:
            require(Smoothness._fields, shape)
            constants = Smoothness(*(rational(read_parameter(n, shape[n]), n) for n in Smoothness._fields))
        own[id(objectives)] = of_instance(instance, constants, "asserted" if shape else "proved")
        if constants.p < 1:
            own[id(sublinear_objectives)] = own[id(objectives)]
    return own


def _moved(claims: Sequence[Claim], own: Mapping[int, Domain]) -> list[Claim]:
    """The claims that can be checked on the user's families, moved onto them."""
    return [
        replace(entry, parts=tuple(on(own[id(part.families)], *part.statements) for part in entry.parts))
        for entry in claims
        if all(id(part.families) in own for part in entry.parts)
    ]


def _own_claim(text: str, number: int, over: str | None, own: Mapping[int, Domain]) -> Claim:
    """On the named family, or else on the first that defines all that the inequality mentions."""
    if over is not None and over not in _OVER:
        raise unknown("family", over, _OVER)
    names = [name for name, (_, families) in _OVER.items() if not own or id(families) in own]
    if over is not None and over not in names:
        raise refuse("over", over, f"must be {' or '.join(names)} for the inputs that were given")
    allowed = [_OVER[name] for name in names if over in (None, name)]
    candidates = [(kind, on(own.get(id(families), families), text)) for kind, families in allowed]
    kind, part = min(candidates, key=lambda candidate: len(candidate[1].domains()[0].lacks(text)))
    part.domains()[0].read(text)  # refuses now, before any search
    return claim(f"inequality{number}", "your own", kind, "an inequality of your own", part)
