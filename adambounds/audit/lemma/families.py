"""A user's inequality as a claim, on the family of inputs whose quantities it names."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace

from adambounds.algorithms.base import Algorithm
from adambounds.arithmetic.exact import Numeral, exact
from adambounds.arithmetic.reading import integer
from adambounds.audit.check import Options, Outcome, Status, shrunk
from adambounds.audit.claim import Claim, Domains, Kind, claim, on
from adambounds.audit.domain import Domain
from adambounds.audit.domains.objectives import objectives
from adambounds.audit.domains.oracles import STEPS, TREE
from adambounds.audit.domains.runs import RUNS, SPLIT_RUNS
from adambounds.audit.language import Relation
from adambounds.audit.lemma.hypotheses import read_hypotheses
from adambounds.audit.lemma.reading import Lemma, check_acyclic, read_lemma
from adambounds.audit.lemma.search import attack
from adambounds.audit.scope import axes_of
from adambounds.audit.variables import signed
from adambounds.errors import InputError, refuse, unknown

MAX_STEPS, MAX_DECADES = 10**6, 30

FAMILIES: dict[str, tuple[Kind, Domains]] = {
    "runs": ("pathwise", RUNS),
    "split": ("pathwise", SPLIT_RUNS),
    "step": ("conditional", STEPS),
    "tree": ("probabilistic", (TREE,)),
    "objective": ("objective", objectives),
}

_COMMON_LETTERS = {"p", "q", "u", "w", "x1", "x2"}  # alone, these do not point to a family


def _named_family(text: str, assume: Sequence[str]) -> str:
    """The first family that has every operator, and every name that no hypothesis mentions."""
    mentioned = read_hypotheses(assume, Domain("", {}, {}), text).names
    words = set(Domain.words(text)) - mentioned
    firsts = {name: on(domains).domains()[0] for name, (_, domains) in FAMILIES.items()}
    lacking = {name: set(domain.lacks(text)) - mentioned for name, domain in firsts.items()}
    on_run = "split" if {"h", "xi"} & (words | mentioned) else "runs"
    if not lacking["runs"] - _COMMON_LETTERS - ({"L", "k"} if mentioned else set()):
        return on_run
    complete = [name for name in FAMILIES if not lacking[name]]
    with_operators = [name for name in FAMILIES if lacking[name] <= words]
    found = (complete or with_operators)[0]
    return on_run if found == "runs" else found


def _narrowed(domain: Domain, assume: Sequence[str], text: str) -> Domain:
    """A family under a user's hypotheses, whose new names are real numbers. ``text`` must fit it."""
    domain = replace(domain, is_literal=True)
    given = read_hypotheses(assume, domain, text)
    free = sorted(given.names - domain.names - set(given.definitions))
    if taken := set(given.definitions) & domain.names:
        raise refuse("assume", min(taken), f"must not be defined anew on {domain.about}; bound it instead")
    if any(map(axes_of, free)) or "integer" in given.declared.values():
        raise refuse("assume", "; ".join(given.texts), f"may add only real numbers to {domain.about}")
    check_acyclic(given.definitions)
    numbers = dict.fromkeys(free, signed(1e-6, 1e6))
    domain = domain.where(", ".join(given.texts), **numbers, **given.definitions)
    domain.read(text)
    inequalities = read_hypotheses(assume, domain, text).inequalities  # now at() sees the definitions
    return replace(domain, hypotheses=(*domain.hypotheses, *inequalities))


@dataclass(frozen=True, eq=False, kw_only=True)
class OwnLemma(Domain):
    """Stands for all the sizes of run at which a lemma is searched."""

    lemma: Lemma
    reread: Callable[..., Lemma] | None
    """Reads the same text with doubts assumed. A verdict needs both readings to agree."""

    def read(self, text: str) -> list[Relation]:
        return self.lemma.links

    def check(self, relation: Relation, options: Options) -> Outcome:
        lemma = self.lemma
        outcome = self._compared(attack(lemma, relation, options), lemma.doubts, options)
        if outcome.status == Status.REFUTED and lemma.slight_doubts:
            return self._compared(outcome, lemma.doubts + lemma.slight_doubts, options)
        return outcome

    def _compared(self, first: Outcome, doubts: list[str], options: Options) -> Outcome:
        if not (doubts and self.reread):
            return first
        try:
            other = self.reread(*doubts)
        except InputError:  # then there is no other reading
            return first
        link = next(link for link in other.links if link.text == first.statement)
        second = attack(other, shrunk(link, options.shrink), options)
        possible = [x for x in (first, second) if x.witness]  # without one, nothing meets the hypotheses
        if len({x.status == Status.REFUTED for x in possible}) < 2:
            return first if first.status == Status.REFUTED or second.status == Status.UNDECIDED else second
        failed, reading = (first, "without") if first.status == Status.REFUTED else (second, "with")
        note = f'it fails only {reading} "{"; ".join(doubts)}". Assume that for your own numbers, '
        note += "or give --over runs (with h or xi, --over split) for the run's"
        return replace(failed, status=Status.UNDECIDED, note=note)


def own_claim(
    number: int,
    text: str,
    supplied: Mapping[int, Domain],
    assume: Sequence[str] = (),
    optimiser: str | Algorithm | None = None,
    over: str | None = None,
    steps: Numeral | None = None,
    decades: Numeral | None = None,
    **fixed: Numeral,
) -> Claim:
    """``supplied`` holds the user's recorded run or objective, by the identity of the family it replaces."""
    assume = [*assume, *(f"{name} = {exact(value, name)}" for name, value in fixed.items())]
    if over is not None and over not in list(FAMILIES):
        raise unknown("family", over, FAMILIES)
    own = {name: supplied[id(family)] for name, (_, family) in FAMILIES.items() if id(family) in supplied}
    if own:
        if over not in (None, *own):
            raise refuse("over", over, f"must be {' or '.join(own)} for the inputs that were given")
        over = over or min(own, key=lambda name: len(own[name].lacks(text)))
    is_sure = over is not None or optimiser is not None
    over = over or ("runs" if optimiser is not None else _named_family(text, assume))
    kind, domains = FAMILIES[over]
    if kind == "pathwise" and not own:
        longest = Lemma.steps if steps is None else integer(steps, "steps", 1, MAX_STEPS)
        widest = Lemma.decades if decades is None else integer(decades, "decades", 2, MAX_DECADES)

        def read(*doubts: str) -> Lemma:
            lemma = read_lemma(text, [*assume, *doubts], optimiser, over == "split")
            return replace(lemma, steps=longest, decades=widest)

        lemma = read()
        kind = kind if lemma.axes else "algebraic"
        domains = [OwnLemma("", {}, {}, lemma=lemma, reread=None if is_sure else read)]
    else:
        unused = {"optimiser": optimiser, "steps": steps, "decades": decades}
        if given := [name for name, value in unused.items() if value is not None]:
            raise refuse(given[0], unused[given[0]], f"does not apply to these inputs, over {over}")
        if kind == "pathwise" and assume:
            raise refuse("assume", assume[0], "does not apply to recorded gradients")
        domains = [_narrowed(domain, assume, text) for domain in on(own.get(over, domains)).domains()]
    return claim(f"inequality{number}", "your own", kind, "an inequality of your own", on(domains, text))
