"""Running claims: the catalogue's or a user's, on the built-in families or on the user's own inputs."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

from adambounds.algorithms.base import Algorithm
from adambounds.arithmetic.exact import Numeral
from adambounds.arithmetic.reading import integer, positive
from adambounds.audit.assembly import Statement
from adambounds.audit.catalogue import select
from adambounds.audit.check import Options, Outcome, Status, check, shrunk
from adambounds.audit.claim import Claim, Part, claim, on
from adambounds.audit.domain import Domain
from adambounds.audit.domains.objectives import objectives, of_instance, sublinear_objectives
from adambounds.audit.domains.runs import RUNS
from adambounds.audit.findings import Audit, Finding
from adambounds.audit.language import Relation
from adambounds.audit.lemma.families import OwnLemma, own_claim
from adambounds.audit.lemma.run import RANGES
from adambounds.audit.recording import Recording, recording
from adambounds.audit.typeset import typeset
from adambounds.document import Progress
from adambounds.errors import expect, refuse
from adambounds.parameters import read_parameter, require
from adambounds.problems.backends import rational
from adambounds.problems.formulas.smoothness import Smoothness
from adambounds.problems.instance import Instance

MAX_EFFORT = 1000
_CROSS_CHECK = "only a cross-check: it could refute the claim, but the proof does not rest on it"

_MODES = {
    "gradients": ("alpha_bar", "beta1", "eps", "v_init", "T", "header", "decimal"),
    "objective": ("L0", "Lp", "p", "d", "f_star"),
    "an inequality": (
        "assume",
        "optimiser",
        "over",
        "steps",
        "decades",
        *sorted(RANGES.keys() - {"t", "alpha"}),
    ),
}
"""The parameters that each kind of input takes."""

# fmt: off
_ASSUMPTIONS = [
    claim("assumption3.1", "Assumption 3.1", "objective", "f_star is a lower bound",
          on(objectives, "0 <= F")),
    claim("assumption3.2", "Assumption 3.2", "objective", "the constants are valid for this objective",
          on(objectives, "change <= (L0 + Lp*G^p)*reach")),
]
# fmt: on


def verify(
    claims: str | Iterable[str] = (),
    *,
    kind: str | Iterable[str] = (),
    inequality: str | Iterable[str] = (),
    assume: str | Iterable[str] = (),
    optimiser: str | Algorithm | None = None,
    over: str | None = None,
    steps: Numeral | None = None,
    decades: Numeral | None = None,
    gradients: Any = None,
    objective: str | None = None,
    seed: Numeral = 0,
    effort: Numeral = 1,
    shrink: Numeral = 1,
    details: bool = False,
    progress: Progress | None = None,
    **parameters: Any,
) -> Audit:
    """Check the proofs' claims, or an ``inequality`` of your own; docs/audit.md has the language.

    ``claims`` holds ids, equation numbers or lemmas. With ``gradients`` (an array or a file; then also
    alpha_bar, beta1, eps, v_init, T) the pathwise claims are checked on that run. With ``objective`` (a
    formula; then also L0, Lp, p, d, f_star) the claims about objectives are searched on it. ``effort``
    scales the search, and ``shrink`` multiplies every right side, to show that a check can fail.

    An inequality may ``assume`` hypotheses, and be about another ``optimiser`` than Algorithm 1.
    ``steps`` is the longest run searched, and 10^``decades`` the largest number.

    >>> verify("eq26e")["eq26e"]
    <eq26e: no counterexample found, ratio 0.527>
    >>> verify(inequality="Delta <= lam_prev").passed
    False
    """
    if not 0.01 <= (share := float(positive(effort, "effort"))) <= MAX_EFFORT:
        raise refuse("effort", effort, f"must be from 0.01 to {MAX_EFFORT}")
    options = Options(integer(seed, "seed", 0, 2**63), share, rational(positive(shrink, "shrink"), "shrink"))
    selectors, kinds = _listed(claims, "claims"), _listed(kind, "kind")
    statements, hypotheses = _listed(inequality, "inequality"), _listed(assume, "assume")
    modes = {"gradients": gradients, "objective": objective, "an inequality": statements or None}
    parameters |= {"assume": hypotheses or None, "optimiser": optimiser, "over": over}
    run, shape, lemma = _shared_out(parameters | {"steps": steps, "decades": decades}, modes)
    own = _own_domains(gradients, run, objective, shape)
    chosen = select(selectors, kinds) if selectors or kinds or not statements else []
    chosen = _moved(chosen, own) if own else chosen
    if not chosen and not statements:
        subject = "recorded gradients" if objective is None else "this objective"
        raise refuse("claims", ", ".join(selectors + kinds), f"must include one that applies to {subject}")
    if objective is not None:
        chosen = _moved(_ASSUMPTIONS, own) + chosen
    chosen += [own_claim(number, text, own, **lemma) for number, text in enumerate(statements, 1)]

    findings = []
    for entry in chosen:
        findings.append(examine(entry, options, entry.is_false and entry.id not in selectors))
        if progress:
            progress(len(findings), len(chosen))
    return Audit(tuple(findings), options, details)


def assert_lemma(inequality: str, assume: str | Iterable[str] = (), **options: Any) -> Finding:
    """For a test suite: raise AssertionError, with the counterexample, unless the inequality survives.

    ``options`` are those of ``verify``. An inequality that is undecided fails too.

    >>> assert_lemma("log(1 + x) <= x", assume="x > -1").status.value
    'proved'
    """
    __tracebackhide__ = True  # pytest then shows the caller's line
    expect(str, "inequality", inequality)
    audit = verify(inequality=inequality, assume=assume, **options)
    if failed := [finding for finding in audit if not finding.passed]:
        raise AssertionError(f"{failed[0].status}: {inequality}\n\n{failed[0]}")
    return audit["inequality1"]


def examine(entry: Claim, options: Options, is_excused: bool = False) -> Finding:
    """A claim is as good as its worst inequality."""
    outcomes, statuses = [], [Status.UNREFUTED if entry.rests_on else Status.PROVED]
    for part in entry.parts:
        found = _outcomes(part, options)
        outcomes += found if part.is_needed else [replace(o, note=_CROSS_CHECK) for o in found]
        statuses += [o.status for o in found if part.is_needed or o.status != Status.UNREFUTED]
    status = max(statuses, key=lambda status: status.severity)
    labels = entry.id, entry.source, entry.kind, entry.summary
    return Finding(*labels, status, tuple(outcomes), entry.rests_on, entry.erratum, is_excused)


def _outcomes(part: Part, options: Options) -> list[Outcome]:
    def one(link: Relation, domain: Domain) -> Outcome:
        link = shrunk(link, options.shrink)
        if isinstance(domain, Recording | Statement | OwnLemma):
            return domain.check(link, options)
        return check(link, domain, options, part.is_attempted)

    outcomes = []
    for text in part.statements:
        by_family = [[one(link, domain) for link in domain.read(text)] for domain in part.domains()]
        for rivals in zip(*by_family, strict=True):
            worst = max(rivals, key=lambda outcome: outcome.rank)
            latex = worst.latex or typeset(part.domains()[0], worst.statement)
            outcomes.append(replace(worst, evaluations=sum(x.evaluations for x in rivals), latex=latex))
    return outcomes


def _listed(given: str | Iterable[str], name: str) -> list[str]:
    if not isinstance(given, int | Iterable):
        raise refuse(name, given, "must be text, or a list of texts")
    return [str(given)] if isinstance(given, str | int) else [str(entry) for entry in given]


def _shared_out(parameters: Mapping[str, Any], modes: Mapping[str, object]) -> list[dict[str, Any]]:
    """For each mode, its parameters. Each goes to the first mode in use that takes it."""
    shares: dict[str, dict[str, Any]] = {mode: {} for mode in _MODES}
    for name, value in parameters.items():
        takers = [mode for mode, names in _MODES.items() if name in names]
        active = [mode for mode in takers if modes[mode] is not None]
        if value is not None and not active:
            condition = f"applies only with {' or '.join(takers)}" if takers else "has no part in an audit"
            raise refuse(name, value, condition)
        if value is not None:
            shares[active[0]][name] = value
    return list(shares.values())


def _own_domains(
    gradients: Any, run: dict[str, Any], objective: str | None, shape: dict[str, Any]
) -> dict[int, Domain]:
    """The user's family for each built-in one that it stands in for, which is keyed by identity."""
    own: dict[int, Domain] = {}
    if gradients is not None:
        own[id(RUNS)] = recording(gradients, **run)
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
