"""From a user's text to a lemma: its inputs, the order in which to choose them, and their bounds."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from graphlib import CycleError, TopologicalSorter

import sympy as sp

from adambounds.algorithms.base import Algorithm
from adambounds.audit.domain import Domain
from adambounds.audit.language import COORDINATE_OPERATORS, STEP_OPERATORS, Relation, formula, relations
from adambounds.audit.lemma.hypotheses import COUNTS, Bound, Hypotheses, bounds_on, by_slack, read_hypotheses
from adambounds.audit.lemma.names import Names
from adambounds.audit.lemma.run import RANGES, optimiser_run, paper_run
from adambounds.audit.numbers import Array
from adambounds.audit.recursion import previous, solved
from adambounds.audit.scope import COORDINATE, STEP, axes_of
from adambounds.errors import refuse

MAX_INPUTS, MAX_DEPTH = 30, 100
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
    doubts: list[str]
    """Further hypotheses, under which it says something else that its writer may have meant."""
    slight_doubts: list[str]
    """Less likely ones, which only a refutation must survive."""
    steps: int = 10**5
    """Of the longest run to search."""
    decades: int = 12
    """Numbers reach 10^decades in size, and come within its inverse of 0 and of their bounds."""

    def along(self, axis: int) -> list[str]:
        return [name for name, entry in self.inputs.items() if axis in entry.axes]

    def at(self, inputs: Inputs) -> Domain:
        counted = {STEP: "t", COORDINATE: "copies"}
        return replace(self.domain, sizes={axis: inputs[counted[axis]].shape[axis] for axis in self.axes})


def _sides(links: Iterable[Relation]) -> list[sp.Expr]:
    return [side for link in links for side in (link.left, link.right, *link.guards)]


def _definitions(names: Names) -> dict[str, sp.Expr]:
    run, own, given = names.run, names.own, names.given
    definitions = {name: body for name, body in run.definitions.items() if name not in own}
    definitions |= {name: sp.Symbol(name.rpartition("_")[0]) for name in names.used - own if axes_of(name)}
    for name, body in given.definitions.items():
        if (name, body) != ("g", formula("h + xi")):  # that is how xi is defined
            definitions[name] = body
        before, earlier = sp.Symbol(f"{name}_prev"), run.definitions.get(f"{name}_prev")
        if isinstance(earlier, previous) and before.name not in {*own, *given.definitions}:
            definitions[before.name] = previous(sp.Symbol(name), *earlier.args[1:])
            if body.has(before):
                definitions[name] = solved(body, before, sp.Add(*earlier.args[1:])) or body
    check_acyclic(definitions)
    return definitions


def check_acyclic(definitions: Mapping[str, sp.Expr]) -> None:
    """Refuse definitions that go in a circle, or too deep to be evaluated."""
    graph = {name: {x.name for x in body.free_symbols} for name, body in definitions.items()}
    try:
        order = list(TopologicalSorter(graph).static_order())
    except CycleError as error:
        circle = " from ".join(reversed(error.args[1]))
        raise refuse("assume", circle, "must not define a name through itself; use previous(name)") from None
    depths: dict[str, int] = {}

    def depth(part: sp.Expr) -> int:
        return 1 + (depths.get(part.name, 0) if part.is_Symbol else max(map(depth, part.args), default=0))

    for name in order:
        depths[name] = depth(definitions[name]) if name in definitions else 0
        if depths[name] > MAX_DEPTH:
            raise refuse("assume", name, f"must be nested at most {MAX_DEPTH} deep, with its definitions")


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
            traded = replace(domain.where(**{name: sequence}), shown=(*domain.shown, name))
            if name in vectors or not traded.varying([name], vectors, COORDINATE_OPERATORS):
                domain, link = traded, link._replace(left=sp.S.Zero, right=slack)
                break
        left.append(link)
    return domain, left


def _usual_range(name: str, given: Hypotheses, has_t: bool) -> list[str]:
    """A number of the user's takes the place of the usual one at that end. A formula may reach the ends."""
    text, stated = RANGES[name], [x for x in given.bounds(name) if x.formula.is_number]
    if name == "T" and any(x.is_lower or x.formula < 10 for x in stated):
        return ["T >= 2" if has_t else "T >= 1"]
    if name in given.definitions:
        return [] if given.definitions[name].is_number else [re.sub("([<>]) ", r"\1= ", text)]
    if name in COUNTS or not stated:
        return [text]
    ends = {x.is_lower for x in stated}
    return [x.text for x in relations(text, formula, "assume") if bounds_on(name, x)[0].is_lower not in ends]


def _ordered(inputs: Mapping[str, Input], domain: Domain, links: Iterable[Relation]) -> dict[str, Input]:
    """Make each link a bound on the last input that it can be solved for, without making a circle."""
    needs: dict[str, set[str]] = {name: set() for name in inputs}

    def used(names: set[str]) -> set[str]:
        """The inputs among them, and all that those need."""
        return {x for name in names & set(inputs) for x in (name, *used(needs[name]))}

    def mentioned(formula: sp.Expr) -> set[str]:
        has_coordinates = domain.operators([formula]) & set(COORDINATE_OPERATORS)
        return domain.reached([formula]) | ({"d"} if has_coordinates else set())

    for link in links:
        for name in reversed(list(inputs)):
            bounds = bounds_on(name, link) if link.left.has(x := sp.Symbol(name)) or link.right.has(x) else []
            if bounds and name not in (earlier := used(mentioned(bounds[0].formula))):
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
    used = set(blank.words(text)) | written.names
    run = paper_run(is_split, "beta2" in used) if optimiser is None else optimiser_run(optimiser)
    names = Names(run, used, written)
    domain = replace(blank, definitions=_definitions(names))
    links = domain.parsed(text, "inequality")
    given = read_hypotheses([*assume, *run.hypotheses], domain, text)
    as_written = [side for link in (*links, *given.inequalities) for side in (link.left, link.right)]
    names.check_subscripts(domain, [*as_written, *given.definitions.values()])
    vectors = names.varying(COORDINATE) if domain.operators(as_written) & {*COORDINATE_OPERATORS} else set()
    domain, stated = _solve_recursions(domain, given.inequalities, vectors)

    formulas = _sides([*links, *stated])
    operators, reached = domain.operators(formulas), domain.reached(formulas)
    names.check_spelling(reached)
    names.check_ties(domain, reached)
    names.check_namesakes(as_written)
    if strangers := operators & {"mean", "taken", "expect", "worst"}:
        raise refuse("inequality", text, f"must not use {min(strangers)}, as these gradients are not random")
    along = {STEP: STEP_OPERATORS, COORDINATE: COORDINATE_OPERATORS}
    axes = tuple(axis for axis in along if operators & set(along[axis]))
    counts = {name for axis in axes for name in {STEP: ("T", "t"), COORDINATE: ("d",)}[axis]}
    reached, own, is_whole_run = reached | counts, names.own - counts, "final" in operators
    for end, is_lower, is_strict in given.bounds("t") if STEP in axes else ():  # such sums would be misread
        if not is_strict and (end == 0 if is_lower else is_whole_run and end == sp.Symbol("T")):
            raise refuse("assume", "t", f"must not reach {end}: the steps run from 1 to T - 1")

    tied = names.defined - ({"alpha"} - names.run.definitions.keys())  # an idle alpha is any letter
    ranged = reached - own - (domain.definitions.keys() - tied)
    usual = [x for name in RANGES if name in ranged for x in _usual_range(name, given, "t" in reached)]
    usual += ["t <= T - 1"] if {"t", "T"} <= reached - own else []
    inputs = {
        name: Input(
            tuple(axis for axis in axes if name in names.vectors or axis in axes_of(name)),
            (name in COUNTS and name not in own) or given.declared.get(name) == "integer",
        )
        for name in reached - set(domain.definitions) - ({"t"} if STEP in axes else set())
    }
    if len(inputs) > MAX_INPUTS:
        raise refuse("inequality", text, f"must have at most {MAX_INPUTS} inputs")
    ranks = {name: rank for rank, name in enumerate(RANGES)}
    inputs = dict(sorted(inputs.items(), key=lambda x: (len(x[1].axes), ranks.get(x[0], len(ranks)), x[0])))

    def picks_steps(link: Relation) -> bool:
        sides = _sides([link])
        is_fixed = not any(inputs[name].axes for name in domain.reached(sides) & set(inputs))
        is_bound = any("t" not in domain.reached([x.formula]) for x in bounds_on("t", link))
        is_about_t = is_bound or set(domain.words(link.text)) == {"t"}
        return STEP in axes and is_about_t and is_fixed and "final" not in domain.operators(sides)

    steps = [link for link in stated if picks_steps(link)]
    implied = [*usual, "T - 1 <= final(t)"] if is_whole_run else usual
    hypotheses = [link for x in implied for link in relations(x, formula, "assume")]
    hypotheses += [link for link in stated if link not in steps]
    subject = [run.about] if reached & {"m_prev", "v_prev", "direction"} - own else []
    about = "; ".join(dict.fromkeys([*subject, *usual, *given.texts]))
    domain = replace(domain, about=about, hypotheses=tuple(hypotheses), steps=tuple(steps))
    own_formulas = [*_sides(links), *(body for name, body in given.definitions.items() if name in reached)]
    parts = {x for part in own_formulas for x in part.atoms(sp.Pow, sp.log) if x.args[0].free_symbols}
    roots = sorted((x for x in parts if not (x.is_Pow and x.exp.is_Integer)), key=sp.default_sort_key)
    inputs = _ordered(inputs, domain, hypotheses)
    return Lemma(links, domain, inputs, axes, is_whole_run, roots, *names.doubts(counts))
