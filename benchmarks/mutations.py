"""Halve and drop each term of each of our theorems' statements, and see that the audit fails.

    python benchmarks/mutations.py [CLAIM or THEOREM]...

A mutant may pass only if it is a weaker statement, and so still true. The status is 1 if another does.
"""

import sys
from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

import sympy as sp

from adambounds.audit.assembly import Statement
from adambounds.audit.catalogue import select
from adambounds.audit.check import Options, Status
from adambounds.audit.claim import Claim
from adambounds.audit.language import Relation
from adambounds.audit.verify import examine
from adambounds.problems.formulas.symbolic import substituted, with_operands

Line = tuple[Statement, Relation]


class Mutant(NamedTuple):
    name: str
    original: sp.Expr
    change: str
    formula: sp.Expr


def lines(claim: Claim) -> list[Line]:
    """Each line of an assembly claim, once for each case of the inputs."""
    parts = [(domain, part.statements) for part in claim.parts for domain in part.domains()]
    return [
        (domain, link)
        for domain, texts in parts
        if isinstance(domain, Statement)
        for text in texts
        for link in domain.read(text)
    ]


def _damaged(formula: sp.Expr, is_term: bool = True) -> Iterator[tuple[str, sp.Expr]]:
    """The formula with one term halved or dropped. Terms are summands, pieces and the arguments of min."""
    if is_term and formula != 0 and not formula.is_Add:
        yield f"halve {formula}", formula / 2
        yield f"drop {formula}", sp.S.Zero
    if isinstance(formula, sp.Piecewise):
        for index, (value, condition) in enumerate(formula.args):
            for change, new in _damaged(value):
                yield (
                    change,
                    sp.Piecewise(*formula.args[:index], (new, condition), *formula.args[index + 1 :]),
                )
        return
    for index, part in enumerate(formula.args):
        for change, new in _damaged(part, isinstance(formula, sp.Add | sp.Min | sp.Max)):
            yield change, with_operands(formula, [*formula.args[:index], new, *formula.args[index + 1 :]])


def mutants(read: Sequence[Line], names: Collection[str] = ()) -> list[Mutant]:
    """Of the given definitions, or of all, in each of the statements that the lines are about."""
    bodies = {
        (name, sp.sympify(body)): None
        for domain in dict.fromkeys(domain for domain, _ in read)
        for name, body in domain.definitions.items()
        if name in domain.stated and (name in names or not names)
    }
    return [
        Mutant(name, body, change, formula)
        for name, body in bodies
        for change, formula in _damaged(body)
        if not formula.has(sp.zoo, sp.nan, sp.I, sp.oo, -sp.oo)  # such a statement certifies nothing
    ]


def _changed(domain: Statement, changes: Mapping[str, sp.Expr]) -> Statement:
    return replace(domain, definitions={**domain.definitions, **changes})


def subject(domain: Statement, line: Relation) -> str:
    """The name that a line is about."""
    sides = (line.left, line.right) if line.is_identity else (line.right, line.left)
    names = [side.name for side in sides if side.is_Symbol and side.name in domain.stated]
    if not names:
        raise ValueError(f"{line.text}: one side must be a name that the statement defines")
    return names[0]


def subjects(read: Sequence[Line]) -> set[str]:
    return {subject(domain, link) for domain, link in read}


def unsupported(read: Sequence[Line]) -> set[str]:
    """The statement's names that some line trusts, though no line is about them."""
    used = (domain.reached([link.left, link.right], domain.stated) & domain.stated for domain, link in read)
    return set().union(*used) - subjects(read)


def concerning(read: Sequence[Line], mutant: Mutant) -> list[Line]:
    """The lines about the changed name or, if that is an abbreviation, about those defined through it."""
    name, checked = mutant.name, subjects(read)

    def concerns(domain: Statement, about: str) -> bool:
        return name == about or name in domain.reached([domain.definitions[about]], checked) - checked

    changed = [(domain, link) for domain, link in read if domain.definitions.get(name) == mutant.original]
    return [(domain, link) for domain, link in changed if concerns(domain, subject(domain, link))]


def is_caught(read: Sequence[Line], mutant: Mutant, options: Options) -> bool:
    """Whether one of the lines would fail the audit."""
    own = concerning(read, mutant)
    domains = {domain: _changed(domain, {mutant.name: mutant.formula}) for domain, _ in own}
    return any(domains[domain].check(link, options).status != Status.UNREFUTED for domain, link in own)


def is_weaker(read: Sequence[Line], mutant: Mutant, options: Options) -> bool:
    """Whether a search finds each line's name always on the safe side of its old value."""
    checked = subjects(read)
    for domain, link in concerning(read, mutant):
        name, abbreviations = subject(domain, link), domain.stated - checked
        bodies = {x: sp.sympify(domain.definitions[x]) for x in (name, *abbreviations)}
        bodies[mutant.name] = mutant.formula
        used = {x for body in bodies.values() for x in body.free_symbols if x.name in abbreviations}
        renaming = {x: sp.Symbol(f"changed {x}") for x in used}
        changed = {f"changed {x}": substituted(body, renaming) for x, body in bodies.items()}
        old, new = sp.Symbol(name), sp.Symbol(f"changed {name}")
        left, right = (old, new) if link.right == old else (new, old)
        if (
            _changed(domain, changed).check(link._replace(left=left, right=right), options).status
            == Status.REFUTED
        ):
            return False
    return True


def main(selectors: list[str]) -> int:
    missed = 0
    for claim in select(selectors, ["assembly"]):
        read, counts, unchecked = lines(claim), Counter[str](), set()
        if not examine(claim, Options()).passed:
            sys.exit(f"{claim.id} fails as it stands")
        if trusted := unsupported(read):
            sys.exit(f"{claim.id} uses {', '.join(sorted(trusted))}, and has no line for them")
        for mutant in mutants(read):
            if not concerning(read, mutant):
                unchecked.add(mutant.name)
            elif is_caught(read, mutant, Options()):
                counts["caught"] += 1
            elif is_weaker(read, mutant, Options(seed=1, effort=4)):
                counts["weaker"] += 1
            else:
                counts["missed"] += 1
                print(f"  missed in {mutant.name}: {mutant.change}", flush=True)
        missed += counts["missed"]
        print(f"{claim.id}: {dict(counts)}; no line needs: {', '.join(sorted(unchecked)) or '-'}", flush=True)
    return 1 if missed else 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
