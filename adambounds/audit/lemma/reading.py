"""From a user's text to a lemma: its inputs, the order in which to choose them, and their bounds."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from graphlib import CycleError, TopologicalSorter

import sympy as sp

from adambounds.algorithms.base import Algorithm
from adambounds.audit.domain import Domain
from adambounds.audit.language import COORDINATE_OPERATORS, STEP_OPERATORS, Relation, formula, relations
from adambounds.audit.lemma.hypotheses import COUNTS, Bound, Hypotheses, bounds_on, by_slack, read_hypotheses
from adambounds.audit.lemma.run import RANGES, Run, optimiser_run, paper_run
from adambounds.audit.numbers import Array
from adambounds.audit.recursion import previous
from adambounds.audit.scope import COORDINATE, STEP
from adambounds.errors import refuse, suggestion

MAX_INPUTS, MAX_DEPTH = 30, 100
_SUFFIXES = {"t": (STEP,), "i": (COORDINATE,), "ti": (STEP, COORDINATE)}
_SUBSCRIPTED = {"g", "m", "v", "lam", "theta", "h", "xi", "m_hat", "v_hat"}  # m_t is m
_COMMON = {"r", "z", "Z", "Delta"}  # the user's own, in a lemma that is not about the run
_OF_THE_PATH = {"theta", "theta_next", "direction", "m_hat", "v_hat"}  # a run's path is solved without these
SLACK = "slack of "

Inputs = dict[str, Array]
"""The last axis is the candidate. Coordinates come in groups of equal ones, as many as ``copies`` says."""


@dataclass(frozen=True)
class Input:
    axes: tuple[int, ...]
    is_whole: bool = False
    bounds: list[Bound] = field(default_factory=list)


@dataclass(frozen=True)
class Lemma:
    links: list[Relation]
    domain: Domain
    inputs: dict[str, Input]
    """Each one's bounds use only earlier ones."""
    axes: tuple[int, ...]
    """Those along which an operator works. With none, the lemma is about numbers."""
    is_whole_run: bool
    """Whether it looks at the last step. If not, the first steps of a longer run will do."""
    roots: list[sp.Expr]
    """The logarithms, and the powers that may not be whole, in the claim and its definitions."""
    steps: int = 10**5
    """Of the longest run to search."""
    decades: int = 12
    """Numbers reach 10^decades in size, and come within its inverse of 0 and of their bounds."""

    def at(self, inputs: Inputs) -> Domain:
        counted = {STEP: "t", COORDINATE: "copies"}
        return replace(self.domain, sizes={axis: inputs[counted[axis]].shape[axis] for axis in self.axes})


def axes_of(name: str) -> tuple[int, ...]:
    stem, _, suffix = name.rpartition("_")
    return _SUFFIXES.get(suffix, ()) if stem else ()


def _sides(links: Iterable[Relation]) -> list[sp.Expr]:
    return [side for link in links for side in (link.left, link.right, *link.guards)]


def _operators(domain: Domain, formulas: Sequence[sp.Expr]) -> set[str]:
    bodies = [domain.definitions[name] for name in domain.reached(formulas) if name in domain.definitions]
    return {type(x).__name__ for body in (*formulas, *bodies) for x in sp.sympify(body).atoms(sp.Function)}


def _own_names(run: Run, names: set[str], given: Hypotheses) -> set[str]:
    """The names that mean nothing here but what the user says of them."""
    known = {*run.definitions, *run.vectors, *RANGES}
    aliases = {name for name in names if axes_of(name) and name.rpartition("_")[0] in known & _SUBSCRIPTED}
    own = names - known - (aliases - {*given.declared, *given.definitions})
    declared = known & set(given.declared)
    common = known & _COMMON & (names if own else given.names)
    rest = Domain("", {}, run.definitions).reached(map(sp.Symbol, names - declared - common))
    is_about_run = bool(aliases - own or rest & {*run.vectors, "beta1"})
    return own | (declared - rest) | (set() if is_about_run else common)


def _own_hint(name: str) -> str:
    return f'for a number of your own, assume "{name} real"'


def _check_names(text: str, own: set[str], given: Hypotheses, known: set[str]) -> None:
    """A name that nothing introduces, and that looks like one of a run's, is taken for a slip."""
    of_other_runs = {*paper_run(False, False).definitions, "m_hat", "v_hat", "v_max"} - known - _COMMON
    for name in sorted(own - {*known, *given.declared, *given.definitions}):
        hint = _own_hint(name)
        if name in of_other_runs:
            raise refuse("inequality", text, f"uses {name}, which belongs to another optimiser; {hint}")
        if name not in given.names and not axes_of(name) and (question := suggestion(name, known)):
            raise refuse("inequality", text, f"has the unknown name {name}: {question} Or, {hint}")
    if unusable := [name for name in own if not name.isascii() or name == "copies"]:
        raise refuse("inequality", text, f"must not use the name {min(unusable)}")


def _definitions(run: Run, names: set[str], own: set[str], given: Hypotheses) -> dict[str, sp.Expr]:
    definitions = {name: body for name, body in run.definitions.items() if name not in own}
    for name in names - own:
        if axes_of(name):
            definitions[name] = sp.Symbol(name.rpartition("_")[0])
    for name, body in given.definitions.items():
        definitions[name] = body
        if isinstance(before := run.definitions.get(f"{name}_prev"), previous) and not body.has(before):
            definitions[f"{name}_prev"] = previous(sp.Symbol(name), *before.args[1:])
    definitions |= given.definitions
    check_acyclic(definitions)
    return definitions


def check_acyclic(definitions: Mapping[str, sp.Expr]) -> None:
    """Refuse definitions that go in a circle, or too deep to be evaluated."""
    graph = {name: {x.name for x in body.free_symbols} for name, body in definitions.items()}
    try:
        order = list(TopologicalSorter(graph).static_order())
    except CycleError as error:
        circle = " from ".join(reversed(error.args[1]))
        raise refuse(
            "assume", circle, "must not define a name through itself, but by previous(name)"
        ) from None
    depths: dict[str, int] = {}

    def depth(part: sp.Expr) -> int:
        return 1 + (depths.get(part.name, 0) if part.is_Symbol else max(map(depth, part.args), default=0))

    for name in order:
        depths[name] = depth(definitions[name]) if name in definitions else 0
        if depths[name] > MAX_DEPTH:
            raise refuse("assume", name, f"must be nested at most {MAX_DEPTH} deep, with its definitions")


def _check_ties(run: Run, domain: Domain, reached: set[str], own: set[str], given: Hypotheses) -> None:
    """Refuse a hypothesis that would silently part a name from the run's quantities that it stands for."""
    of_run = Domain("", {}, run.definitions)
    for name in sorted(own & {*given.declared, *given.definitions}):
        if axes_of(name) and (stem := name.rpartition("_")[0]) in _SUBSCRIPTED & reached - own:
            raise refuse("assume", name, f"would be apart from the run's {stem}, which is used; write {stem}")
    for name in sorted(given.definitions.keys() & run.definitions.keys() - own):
        if name in _OF_THE_PATH and (others := reached & {"theta", "theta_next", "direction"} - {name}):
            raise refuse(
                "assume", name, f"is defined anew, but {min(others)} would not follow: use a new name"
            )
        inputs = of_run.reached([run.definitions[name]]) - {*run.definitions, *COUNTS}
        if dropped := inputs & reached - domain.reached([sp.Symbol(name)]):
            listed = " and ".join(sorted(dropped))
            advice = f"bound it, or fix {listed}; or, {_own_hint(name)}"
            raise refuse("assume", name, f"is defined anew, and would no longer follow {listed}: {advice}")


def _stated_range(name: str, links: Iterable[Relation]) -> tuple[sp.Expr, sp.Expr]:
    bounds = [bound for link in links for bound in bounds_on(name, link) if bound.formula.is_number]
    low = max((bound.formula for bound in bounds if bound.is_lower), default=-sp.oo)
    return low, min((bound.formula for bound in bounds if not bound.is_lower), default=sp.oo)


def _check_ranges(names: Iterable[str], given: Hypotheses) -> None:
    """A bound that a run's parameter cannot come near, as in 0 <= t <= 1, shows that another is meant."""
    for name in names:
        least, most = _stated_range(name, relations(RANGES[name], formula, "assume"))
        low, high = _stated_range(name, given.inequalities)
        if -sp.oo < low < least or most < high < sp.oo:
            raise refuse("assume", name, f"is bounded beyond a run's {RANGES[name]}; {_own_hint(name)}")


def _solve_recursions(
    domain: Domain, links: list[Relation], vectors: set[str]
) -> tuple[Domain, list[Relation]]:
    """Trade each recursive inequality for a definition, and the hypothesis that its slack is not negative.

    A sequence of numbers must not come to depend on the coordinate, as ``vectors`` do.
    """
    left = []
    for link in links:
        for name in sorted(x.name for x in (link.left - link.right).free_symbols):
            slack = sp.Symbol(SLACK + name)
            is_free = STEP in axes_of(name) and name not in domain.definitions
            sequence = by_slack(name, link, slack) if is_free else None
            if sequence is None or name in domain.reached([sequence]):
                continue
            solved = replace(domain.where(**{name: sequence}), shown=(*domain.shown, name))
            if name in vectors or not solved.varying([sp.Symbol(name)], vectors, COORDINATE_OPERATORS):
                domain, link = solved, link._replace(left=sp.S.Zero, right=slack)
                break
        left.append(link)
    return domain, left


def _usual_ranges(reached: set[str], domain: Domain, given: Hypotheses) -> list[str]:
    """A parameter that is fixed at a number has none, and T may be put below 10."""
    ranges, (low, high) = dict(RANGES), _stated_range("T", given.inequalities)
    if low.is_finite or high < 10:
        ranges["T"] = "T >= 2" if "t" in reached else "T >= 1"
    fixed = {name for name, body in given.definitions.items() if body.is_number}
    return [
        text
        for name, text in ranges.items()
        if name in reached - fixed and (name not in domain.definitions or name in given.definitions)
    ]


def _ordered(inputs: Mapping[str, Input], domain: Domain, links: Iterable[Relation]) -> dict[str, Input]:
    """Make each link a bound on the last input that it can be solved for, without making a circle."""
    needs: dict[str, set[str]] = {name: set() for name in inputs}

    def used(formula: sp.Expr) -> set[str]:
        operators = _operators(domain, [formula])
        direct = domain.reached([formula]) | ({"d"} if operators & set(COORDINATE_OPERATORS) else set())
        return {x for name in direct & set(inputs) for x in (name, *used_by(name))}

    def used_by(name: str) -> set[str]:
        return {x for other in needs[name] for x in (other, *used_by(other))}

    for link in links:
        for name in reversed(list(inputs)):
            bounds = bounds_on(name, link) if link.left.has(x := sp.Symbol(name)) or link.right.has(x) else []
            if bounds and name not in (earlier := used(bounds[0].formula)):
                inputs[name].bounds.extend(bounds)
                needs[name] |= earlier
                break
    order = TopologicalSorter({name: sorted(earlier) for name, earlier in needs.items()}).static_order()
    return {name: inputs[name] for name in order}


def read_lemma(
    text: str, assume: Sequence[str], optimiser: str | Algorithm | None = None, is_split: bool = False
) -> Lemma:
    blank = Domain("", {}, {}, is_literal=True)
    written = read_hypotheses(assume, blank, text)
    names = set(blank.words(text)) | written.names
    run = paper_run(is_split, "beta2" in names) if optimiser is None else optimiser_run(optimiser)
    own = _own_names(run, names, written)
    _check_names(text, own, written, {*run.definitions, *RANGES})
    domain = replace(blank, definitions=_definitions(run, names, own, written))
    links = domain.parsed(text, "inequality")
    given = read_hypotheses([*assume, *run.hypotheses], domain, text)
    has_coordinates = _operators(domain, _sides([*links, *given.inequalities])) & set(COORDINATE_OPERATORS)
    vectors = (set(run.vectors) - own) | {name for name in own if COORDINATE in axes_of(name)}
    domain, stated = _solve_recursions(domain, given.inequalities, vectors if has_coordinates else set())

    formulas = _sides([*links, *stated])
    operators, reached = _operators(domain, formulas), domain.reached(formulas)
    _check_ties(run, domain, reached, own, given)
    if strangers := operators & {"mean", "taken", "expect", "worst"}:
        raise refuse("inequality", text, f"must not use {min(strangers)}, as these gradients are not random")
    along = {STEP: STEP_OPERATORS, COORDINATE: COORDINATE_OPERATORS}
    axes = tuple(axis for axis, names_ in along.items() if operators & set(names_))
    counts = {name for axis in axes for name in {STEP: ("T", "t"), COORDINATE: ("d",)}[axis]}
    reached, own = reached | counts, own - counts

    usual = _usual_ranges(reached - own, domain, given)
    implied = ["t <= T - 1"] if {"t", "T"} <= reached - own else []
    implied += ["T - 1 <= final(t)"] if "final" in operators else []
    if not axes:
        _check_ranges(sorted(RANGES.keys() & reached - own - {"T", *domain.definitions}), given)
    inputs = {
        name: Input(
            tuple(axis for axis in axes if name in set(run.vectors) - own or axis in axes_of(name)),
            (name in COUNTS and name not in own) or given.declared.get(name) == "integer",
        )
        for name in reached - set(domain.definitions) - ({"t"} if STEP in axes else set())
    }
    if len(inputs) > MAX_INPUTS:
        raise refuse("inequality", text, f"must have at most {MAX_INPUTS} inputs")
    ranks = {name: rank for rank, name in enumerate(RANGES)}
    inputs = dict(sorted(inputs.items(), key=lambda x: (len(x[1].axes), ranks.get(x[0], len(ranks)), x[0])))

    def picks_steps(link: Relation) -> bool:
        uses = domain.reached(_sides([link]))
        is_fixed = not any(inputs[name].axes for name in uses & set(inputs))
        is_bound = any("t" not in domain.reached([x.formula]) for x in bounds_on("t", link))
        return STEP in axes and is_bound and is_fixed and "final" not in _operators(domain, _sides([link]))

    steps = [link for link in stated if picks_steps(link)]
    hypotheses = [link for x in (*usual, *implied) for link in relations(x, formula, "assume")]
    hypotheses += [link for link in stated if link not in steps]
    subject = (
        [run.about] if reached & {f"{name}_prev" for name in ("m", "v")} or "direction" in reached else []
    )
    about = "; ".join(
        dict.fromkeys([*subject, *(x for x in usual if x != RANGES["t"] or not axes), *given.texts])
    )
    domain = replace(domain, about=about, hypotheses=tuple(hypotheses), steps=tuple(steps))
    own_formulas = [*_sides(links), *(body for name, body in given.definitions.items() if name in reached)]
    parts = {x for part in own_formulas for x in part.atoms(sp.Pow, sp.log) if x.args[0].free_symbols}
    roots = sorted((x for x in parts if not (x.is_Pow and x.exp.is_Integer)), key=sp.default_sort_key)
    return Lemma(links, domain, _ordered(inputs, domain, hypotheses), axes, "final" in operators, roots)
