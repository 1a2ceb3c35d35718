"""Whose each name in a lemma is, the user's or the run's. What would silently be misread is refused."""

import re

import sympy as sp

from adambounds.audit.domain import Domain
from adambounds.audit.language import COORDINATE_OPERATORS, STEP_OPERATORS
from adambounds.audit.lemma.hypotheses import COUNTS, Hypotheses
from adambounds.audit.lemma.run import RANGES, Run, paper_run
from adambounds.audit.recursion import previous
from adambounds.audit.scope import COORDINATE, STEP, axes_of
from adambounds.errors import InputError, refuse, suggestion

_LETTERS = {"m", "v", "lam", "theta", "h", "xi"}  # any textbook has other uses for these
_SUBSCRIPTED = {*_LETTERS, "g", "m_hat", "v_hat"}  # m_t is m
_COMMON = {"r", "z", "Z", "Delta"}  # the user's own, if a hypothesis has them and the run has no part
_PLAIN = {"r", "z"}  # likewise, beside any name of the user's
_INDICES = {"i", "j", "k", "s"}
_RATES, _PATH = {"alpha", "lr"}, {"theta", "theta_next", "direction"}
_SOLVED_WITHOUT = {*_PATH, "m_hat", "v_hat"}  # a run's path does not use their definitions
_SPELLINGS = {"epsilon": "eps", "v0": "v_init", "wd": "weight_decay", "grad": "g", "gt": "g", "b2": "beta2"}
_SPELLINGS |= {"gradient": "g", "delta": "eps", "mu": "momentum", "rho": "beta2 momentum"}
_SPELLINGS |= {"beta": "beta1 beta2 momentum", "b1": "beta1 momentum", "beta1": "beta1 momentum"}
_SPELLINGS |= dict.fromkeys(("eta", "gamma"), "alpha alpha_bar lr")


def _stem(name: str) -> str:
    return name.rpartition("_")[0] if axes_of(name) else name


def _root(name: str) -> str:
    """Without its last subscript of any kind."""
    return re.sub(r"(_(t|i|ti|T|prev|next)|_?\d+)$", "", name)


def _misread(name: str, condition: str) -> InputError:
    return refuse("name", name, f'{condition}; for a name of your own, assume "{name} real"')


class Names:
    """Those that a lemma has ``used``. Its ``own`` mean nothing but what the user says of them."""

    def __init__(self, run: Run, used: set[str], given: Hypotheses) -> None:
        known = {*run.definitions, *run.vectors, *RANGES}
        aliases = {name for name in used if axes_of(name) and _stem(name) in known & _SUBSCRIPTED}
        own = used - known - (aliases - {*given.declared, *given.definitions})
        declared = known & set(given.declared)
        common = known & ((_COMMON & given.names) | (_PLAIN & used if own else set()))
        rest = run.reached(used - declared - common - _RATES)
        is_about_run = bool(aliases - own or rest & {*run.vectors, "beta1"})
        own |= (declared - rest) | (set() if is_about_run else common)
        is_idle = "alpha_bar" in run.reached(_RATES) - run.reached(map(_stem, used - own - _RATES))
        if is_idle and (own or given.texts):  # then the learning rate is any positive number
            run = run._replace(definitions={x: y for x, y in run.definitions.items() if x not in _RATES})
        self.run, self.used, self.given, self.own, self.defined = run, used, given, own, {*given.definitions}
        self.vectors = set(run.vectors) - own
        self.of_run = known - {*COUNTS} - (set() if is_about_run else _PLAIN)

    def varying(self, axis: int) -> set[str]:
        return self.vectors | {name for name in self.own if axis in axes_of(name)}

    def _inputs(self, name: str) -> set[str]:
        return self.run.reached([_stem(name)]) - {*self.run.definitions, *COUNTS}

    def doubts(self, counts: set[str]) -> tuple[list[str], list[str]]:
        """Declarations of the run's names that may be meant as the user's own.

        First those that nothing ties to the run. Then those that are tied, but that a hypothesis bounds.
        """
        bounds = [x for x in self.given.inequalities if "=" not in x.text.split() or x.right.free_symbols]
        mentioned = {name for link in bounds for name in Domain.words(link.text)} - self.own - self.defined
        found = mentioned & {*COUNTS, *_COMMON, "S", "N", "E", "W"}
        others = self.used - self.own - found
        lone_r = others & {"r"} if others <= {"r", *COUNTS, *_RATES} else set()
        suspects = others - self.defined if self.own else mentioned | lone_r
        inputs = {name: {"g" if x == "h" else x for x in self._inputs(name)} for name in others}
        letters = {name for name in suspects - found if _stem(name) in _LETTERS | _COMMON}
        found |= {x for x in letters if not any(inputs[x] & inputs[y] for y in others - {x})}
        if others - found <= {*COUNTS, *_RATES, "eps"} and not any(map(axes_of, self.own)):
            found |= suspects & {"d"}
        tied = {x for x in letters & mentioned if _stem(x) not in self.run.behind(map(_stem, others))}
        return [f"{x} real" for x in sorted(found - counts)], [f"{x} real" for x in sorted(tied - found)]

    def check_spelling(self, reached: set[str]) -> None:
        """Refuse a name that looks like one of this run's, but would have nothing to do with it."""
        run, given, known = self.run, self.given, {*self.run.definitions, *RANGES}
        behind = run.behind(reached - self.own - self.defined) & reached
        undeclared = self.used - set(given.declared)
        of_other_runs = {*paper_run(False, False).definitions, "m_hat", "v_hat", "v_max"} - _COMMON
        for name in sorted(undeclared & self.own - known):
            meant = set(_SPELLINGS.get(plain := _stem(name).replace("_", ""), plain).split())
            if name in of_other_runs - self.defined:
                raise _misread(name, "belongs to another optimiser")
            if name not in given.names and not axes_of(name) and (question := suggestion(name, known)):
                raise _misread(name, f"is unknown ({question})")
            if meant & behind and not meant & self.used:
                raise _misread(name, f"would be apart from the run's {min(meant & behind)}: write that")
            if "_" in name and name not in given.names and _root(name) in self.of_run:
                raise _misread(name, f"would be apart from the run's {_root(name)}: write it with that")
        parameters = RANGES.keys() & run.reached(_PATH) - {*COUNTS, "alpha"}
        for name in sorted(undeclared & RANGES.keys() - {*parameters, *COUNTS, *_RATES, "eps"}):
            fixed = run.definitions.get(name)
            if behind if fixed is None else name in given.names and given.definitions.get(name) != fixed:
                raise _misread(name, f"has no part in {run.about}, which has {', '.join(sorted(parameters))}")
        if unusable := [name for name in self.own if not name.isascii() or name == "copies"]:
            raise refuse("name", min(unusable), "must be spelt in ASCII, as beta is, and must not be copies")

    def check_ties(self, domain: Domain, reached: set[str]) -> None:
        """Refuse what would silently part a name from the run's quantities that it stands for."""
        in_use = {name.removesuffix("_prev") for name in reached - self.own} & _SUBSCRIPTED
        in_use |= self.run.behind(reached - self.own - _RATES) & reached & {*RANGES} - self.own
        for name in sorted(self.own):
            if (stem := _stem(name)) in in_use and name not in domain.reached([sp.Symbol(stem)]):
                raise refuse("name", name, f"would be apart from the run's {stem}: write that")
        for name in sorted(self.defined & self.run.definitions.keys() - self.own):
            if name in _SOLVED_WITHOUT and (others := reached & _PATH - {name}):
                raise refuse("name", name, f"is defined anew, but {min(others)} would not follow: rename it")
            if lost := " and ".join(sorted(self._inputs(name) & reached - domain.reached([sp.Symbol(name)]))):
                raise _misread(name, f"is defined anew, and would no longer follow {lost}: fix that instead")

    def check_subscripts(self, domain: Domain, formulas: list[sp.Expr]) -> None:
        """Refuse a name of the user's that would not vary as its subscript or its place suggests."""
        real = {name for name, kind in self.given.declared.items() if kind == "real"}
        free = self.own - self.defined - real
        is_summed = domain.operators(formulas) & {*STEP_OPERATORS, *COORDINATE_OPERATORS}
        for name in sorted(free) if is_summed or any(map(axes_of, self.used)) else ():
            if stem := re.fullmatch(r"(.+)_([ijknst]{1,2}\d?|prev|next)", _stem(name)):
                forms = stem.expand(r"\1_t, previous(\1_t), \1_i or \1_ti")
                raise _misread(name, f"would not vary: write {forms}")
        kinds = dict.fromkeys(STEP_OPERATORS, ("t", {"t", *STEP_OPERATORS, *self.varying(STEP)}))
        kinds |= dict.fromkeys(COORDINATE_OPERATORS, ("i", self.varying(COORDINATE)))
        for call in sorted(sp.Tuple(*formulas).atoms(*map(sp.Function, kinds)), key=str):
            suffix, varying = kinds[call.name]
            used = domain.reached(call.args[:1]) | domain.operators(call.args[:1])
            if used.isdisjoint(varying) and (flat := used & free - domain.reached(call.args[1:])):
                name = min(flat)
                suffix = "ti" if axes_of(name) else suffix
                raise _misread(name, f"would not vary in {call}: write {_stem(name)}_{suffix}")
            if indices := free & _INDICES & {x.name for x in call.args[0].free_symbols}:
                raise _misread(min(indices), f"is not the index in {call}: use t, or discounted(x, c)")

    def check_namesakes(self, formulas: list[sp.Expr]) -> None:
        """Refuse a name such as a_1 beside a_t, unless a hypothesis or ``previous`` relates the two."""
        related = [set(Domain.words(text)) for text in self.given.texts]
        related += [{x.name for x in call.free_symbols} for call in sp.Tuple(*formulas).atoms(previous)]
        undeclared = self.used - set(self.given.declared)
        varying = {name for name in undeclared if axes_of(name) or name in _SUBSCRIPTED - self.own}
        for name in sorted(undeclared & self.own):
            namesakes = {x for x in varying - {name} if _root(x) == _root(name)}
            if namesakes and not any(name in group and namesakes & group for group in related):
                raise _misread(name, f"would be apart from {min(namesakes)}: relate them by a hypothesis")
