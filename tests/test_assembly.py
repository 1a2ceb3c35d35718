"""A false change to the statement of one of our theorems makes the audit fail."""

import random
from pathlib import Path

import pytest
import sympy as sp

from adambounds.audit.assembly import statement
from adambounds.audit.catalogue import CATALOGUE, select
from adambounds.audit.check import Options, Status
from adambounds.audit.claim import claim, on
from adambounds.audit.language import formula
from adambounds.audit.variables import magnitude
from adambounds.audit.verify import examine
from adambounds.theorems.registry import THEOREMS

with pytest.MonkeyPatch.context() as patch:
    patch.syspath_prepend(Path(__file__).parents[1] / "benchmarks")
    from mutations import Mutant, is_caught, is_weaker, lines, mutants, subjects, unsupported

ASSEMBLIES = select(kinds=["assembly"])
QUICK = Options(effort=0.3)


def test_each_of_our_theorems_is_assembled():
    assert {entry.theorem for entry in ASSEMBLIES} == set(THEOREMS) - {"paper"}
    for name, theorem in THEOREMS.items():
        checked = {x for entry in ASSEMBLIES if entry.theorem == name for x in subjects(lines(entry))}
        assert checked >= {x for part in theorem.statements for x in (*part.conditions, *part.heights)}


@pytest.mark.parametrize("entry", ASSEMBLIES, ids=lambda entry: entry.id)
def test_some_halved_and_dropped_terms(entry):
    """benchmarks/mutations.py tries them all."""
    read = lines(entry)
    assert not unsupported(read)
    names = random.Random(0).sample(sorted(subjects(read)), 3)
    for mutant in mutants(read, names)[:3]:
        assert is_caught(read, mutant, QUICK) or is_weaker(read, mutant, QUICK), mutant


@pytest.mark.parametrize(
    ("route", "name", "change"),
    [
        ("logarithmic", "N", lambda old: sp.S.Zero),
        ("logarithmic", "c", lambda old: sp.S.One),
        ("joint", "Q_needed", lambda old: formula("S_prime")),
        ("joint", "D", lambda old: formula("D0")),
        ("basic", "S_needed", lambda old: old / 100),
        ("basic", "locality", lambda old: sp.S.One),
    ],
)
def test_false_changes_to_the_sharp_bound(route, name, change):
    read = lines(CATALOGUE[f"sharp.assembly.{route}"])
    old = read[0][0].definitions[name]
    assert not is_caught(read, Mutant(name, old, "none", old), QUICK)
    assert is_caught(read, Mutant(name, old, "false", change(old)), QUICK)


def toy(bound="2*a + 1/a", margins=("room",), line="a + a + 1/a <= bound"):
    definitions = {"half": "a/2", "bound": bound} | dict.fromkeys(margins, "1 - half")
    stated = statement("toy", {sp.Symbol(name): formula(x) for name, x in definitions.items()}, ("room",))
    return claim(
        "toy.all", "", "assembly", "", on(stated.where(a=magnitude(0.1, 10)), line, "room <= 1 - a/2")
    )


def test_the_mechanism_on_a_toy_statement():
    assert examine(toy(), Options()).status == Status.UNREFUTED
    assert examine(toy(bound="2*a + 0.999999/a"), Options()).status == Status.REFUTED
    assert examine(toy(margins=()), Options()).status == Status.REFUTED
    assert unsupported(lines(toy(line="4*half + 1/a <= bound"))) == {"half"}


def test_a_loose_line_lets_a_mutant_pass_that_is_not_weaker():
    read = lines(toy(line="a <= bound"))
    mutant = next(x for x in mutants(read) if x.change == "drop 1/a")
    assert not is_caught(read, mutant, Options())
    assert not is_weaker(read, mutant, Options())


def test_a_corner_that_only_floats_admit_leaves_nothing_undecided():
    inputs = statement("a tie", {}).where(x=magnitude(1e-3, 0.1)).assuming("x <= 1/10")  # 0.1 is above 1/10
    found = examine(claim("tie", "", "assembly", "", on(inputs, "x <= 1")), Options())
    assert found.status == Status.UNREFUTED
