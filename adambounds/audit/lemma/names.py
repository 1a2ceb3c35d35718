"""Whose each name in a lemma is, the user's or the run's. What would silently be misread is refused."""

import re

import sympy as sp

from adambounds.audit.domain import Domain
from adambounds.audit.language import COORDINATE_OPERATORS, STEP_OPERATORS
from adambounds.audit.lemma.hypotheses import COUNTS, Hypotheses
from adambounds.audit.lemma.run import RANGES, Run, paper_run
from adambounds.audit.scope import COORDINATE, STEP, axes_of
from adambounds.errors import InputError, refuse, suggestion

_LETTERS = {"m", "v", "lam", "theta", "h", "xi"}  # any textbook has other uses for these
_SUBSCRIPTED = {*_LETTERS, "g", "m_hat", "v_hat"}  # m_t is m
_COMMON = {"r", "z", "Z", "Delta"}  # the user's own, in a lemma that is not about the run
_RATES, _PATH = {"alpha", "lr"}, {"theta", "theta_next", "direction"}
_SOLVED_WITHOUT = {*_PATH, "m_hat", "v_hat"}  # a run's path does not use their definitions
_SPELLINGS = {"epsilon": "eps", "v0": "v_init", "wd": "weight_decay", "grad": "g", "gt": "g", "b2": "beta2"}
_SPELLINGS |= {"beta": "beta1 beta2 momentum", "b1": "beta1 momentum", "beta1": "beta1 momentum"}
_SPELLINGS |= dict.fromkeys(("eta", "gamma"), "alpha alpha_bar lr")


def _stem(name: str) -> str:
    return name.rpartition("_")[0] if axes_of(name) else name


def _misread(name: str, condition: str) -> InputError:
    return refuse("name", name, f'{condition}; for a number of your own, assume "{name} real"')


class Names:
    """Those that a lemma has ``used``. Its ``own`` mean nothing but what the user says of them."""

    def __init__(self, run: Run, used: set[str], given: Hypotheses) -> None:
        known = {*run.definitions, *run.vectors, *RANGES}
        aliases = {name for name in used if axes_of(name) and _stem(name) in known & _SUBSCRIPTED}
        own = used - known - (aliases - {*given.declared, *given.definitions})
        declared, common = known & set(given.declared), known & _COMMON & (used if own else given.names)
        rest = run.reached(used - declared - common)
        is_about_run = bool(aliases - own or rest & {*run.vectors, "beta1"})
        own |= (declared - rest) | (set() if is_about_run else common)
        is_idle = "alpha_bar" in run.reached(_RATES) - run.reached(map(_stem, used - own - _RATES))
        if is_idle and (own or given.texts):  # then the learning rate is any positive number
            run = run._replace(definitions={x: y for x, y in run.definitions.items() if x not in _RATES})
        self.run, self.used, self.given, self.own, self.defined = run, used, given, own, {*given.definitions}
        self.vectors = set(run.vectors) - own

    def varying(self, axis: int) -> set[str]:
        return self.vectors | {name for name in self.own if axis in axes_of(name)}

    def _inputs(self, name: str) -> set[str]:
        return self.run.reached([_stem(name)]) - {*self.run.definitions, *COUNTS}

    def doubts(self, counts: set[str]) -> list[str]:
        """Declarations of the names that may be meant as the user's own, as nothing ties them to the run."""
        bounds = [x for x in self.given.inequalities if "=" not in x.text.split() or x.right.free_symbols]
        mentioned = {name for link in bounds for name in Domain.words(link.text)} - self.own - self.defined
        found = mentioned & {*_COMMON, "S", "N", "E", "W"}
        others = self.used - self.own - found
        suspects = others - self.defined if self.own else mentioned
        inputs = {name: {"g" if x == "h" else x for x in self._inputs(name)} for name in others}
        letters = {name for name in suspects if _stem(name) in _LETTERS}
        found |= {x for x in letters if not any(inputs[x] & inputs[y] for y in others - {x})}
        if others - found <= {*COUNTS, *_RATES, "eps"} and not any(map(axes_of, self.own)):
            clock = {"T"} if "T" in mentioned else {"t"} & mentioned  # beside T, t is surely a step
            found |= clock | (suspects & {"d"})
        for name in mentioned & {"t", "d"}:
            if any(x.is_lower and x.formula.is_number and x.formula < 1 for x in self.given.bounds(name)):
                found.add(name)
        return [f"{name} real; T >= 1" if name == "T" else f"{name} real" for name in sorted(found - counts)]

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

    def check_numbers(self, domain: Domain, formulas: list[sp.Expr]) -> None:
        """Refuse a number of the user's that stands where a sequence or a vector would."""
        real = {name for name, kind in self.given.declared.items() if kind == "real"}
        numbers = {name for name in self.own - self.defined - real if not axes_of(name)}
        is_summed = domain.operators(formulas) & {*STEP_OPERATORS, *COORDINATE_OPERATORS}
        for name in sorted(numbers) if is_summed or any(map(axes_of, self.used)) else ():
            if stem := re.fullmatch("(.+)_(k|j|s|prev|next)", name):
                raise _misread(name, stem.expand(r"would not vary: write \1_t, previous(\1_t) or \1_i"))
        kinds = dict.fromkeys(STEP_OPERATORS, ("t", {"t", *STEP_OPERATORS, *self.varying(STEP)}))
        kinds |= dict.fromkeys(COORDINATE_OPERATORS, ("i", self.varying(COORDINATE)))
        for call in sorted(sp.Tuple(*formulas).atoms(*map(sp.Function, kinds)), key=str):
            suffix, varying = kinds[call.name]
            used = domain.reached(call.args[:1]) | domain.operators(call.args[:1])
            if used.isdisjoint(varying) and (flat := used & numbers - domain.reached(call.args[1:])):
                raise _misread(min(flat), f"would not vary in {call}: write {min(flat)}_{suffix}")
