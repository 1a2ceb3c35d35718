"""Random inequalities about numbers, whose verdicts are checked apart from the package, in mpmath.

    python benchmarks/lemma_differential.py [COUNT [SEED]]

Each "refuted" is checked at its own point, and each "proved" at many points that meet the hypotheses.
The prover is also asked alone, since in `verify` a search hides its mistakes.
"""

import operator
import random
import sys
from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple
from unittest.mock import patch

from mpmath import mp, mpf

from adambounds.audit.lemma.proof import proves
from adambounds.audit.lemma.reading import read_lemma
from adambounds.audit.prover import Prover
from adambounds.audit.verify import verify
from adambounds.errors import InputError

Tree = str | tuple  # a name, a numeral, or an operation followed by its operands
Point = dict[str, mpf]

NUMERALS = ("0", "1", "1", "2", "3", "0.5", "0.25", "-1")
LANDMARKS = (0, 0, 1, -1, 2, -2, 0.5, -0.5, 3, 4, 0.25)
SIGNS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge, "=": operator.eq}


def _moderate(x: mpf) -> mpf:
    if abs(x) > 1e30:
        raise OverflowError
    return x


OPERATIONS = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "/": operator.truediv,
    "^": lambda x, y: x ** _moderate(y),
    "max": max,
    "min": min,
    "above": lambda x, y: mpf(x > y),
    "abs": abs,
    "sqrt": mp.sqrt,
    "log": mp.log,
    "exp": lambda x: mp.exp(_moderate(x)),
    "floor": lambda x: mp.floor(_moderate(x)),
}


def text(tree: Tree) -> str:
    if isinstance(tree, str):
        return f"({tree})" if tree.startswith("-") else tree
    name, operands = tree[0], [text(operand) for operand in tree[1:]]
    return f"{name}({', '.join(operands)})" if name.isalpha() else f"({f' {name} '.join(operands)})"


def value(tree: Tree, point: Point) -> mpf:
    """Raises ZeroDivisionError where the text, read literally, has no real value."""
    if isinstance(tree, str):
        return point[tree] if tree.isalpha() else mpf(tree)
    result = OPERATIONS[tree[0]](*(value(operand, point) for operand in tree[1:]))
    if not (isinstance(result, mpf) and mp.isfinite(result)):
        raise ZeroDivisionError
    return result


class Case(NamedTuple):
    left: Tree
    sign: str
    right: Tree
    hypotheses: list[tuple[str, str, Tree]]
    """A name, then a sign and a formula in earlier names; or "integer" for a sign."""

    @property
    def inequality(self) -> str:
        return f"{text(self.left)} {self.sign} {text(self.right)}"

    @property
    def assume(self) -> list[str]:
        return [f"{x} {sign} {text(bound)}".strip() for x, sign, bound in self.hypotheses]

    def is_violated(self, point: Point, tolerance: float = 0) -> bool:
        """Whether all is defined, the hypotheses hold, and the claim fails by more than the tolerance."""
        try:
            for x, sign, bound in self.hypotheses:
                if sign == "=":
                    point = point | {x: value(bound, point)}
                elif not (
                    mp.isint(point[x]) if sign == "integer" else SIGNS[sign](point[x], value(bound, point))
                ):
                    return False
            left, right = value(self.left, point), value(self.right, point)
        except (ZeroDivisionError, OverflowError):
            return False
        excess = abs(left - right) if self.sign == "==" else left - right
        return excess > tolerance * (1 + abs(left) + abs(right))

    def points(self, rng: random.Random, count: int) -> Iterator[Point]:
        """Round numbers, numbers of all sizes, and numbers on and near each bound."""
        for _ in range(count):
            point: Point = {}
            for name in "xyz":
                spread = rng.choice([-1, 1]) * 10 ** (6 * rng.uniform(-1, 1) ** 3)
                point[name] = mpf(rng.choice([rng.choice(LANDMARKS), spread]))
                own = [(sign, bound) for x, sign, bound in self.hypotheses if x == name and bound]
                if own and rng.random() < 0.7:
                    sign, bound = rng.choice(own)
                    direction = {">": 1, "<": -1, "=": 0}[sign[0]]
                    try:
                        point[name] = value(bound, point) + direction * abs(point[name])
                    except (ZeroDivisionError, OverflowError):
                        continue
            yield point


def random_tree(rng: random.Random, names: str, depth: int) -> Tree:
    if not depth:
        return rng.choice(names) if names and rng.random() < 0.7 else rng.choice(NUMERALS)
    a, b = (random_tree(rng, names, rng.randrange(depth)) for _ in range(2))
    if rng.random() < 0.04:
        return rng.choice([("above", a, b), ("floor", a)])
    binary = [(name, a, b) for name in ("+", "+", "-", "-", "*", "*", "/", "^", "max", "min")]
    unary = [(name, a) for name in ("abs", "sqrt", "log", "exp", "exp")]
    return rng.choice([*binary, *unary, ("^", a, rng.choice(["2", "2", "3", "-1", "1.5"]))])


def _near_truths(a: Tree, b: Tree) -> list[tuple[Tree, Tree]]:
    """Pairs that are ordered or equal on part of the line, or but for a point, or wherever defined."""
    return [
        (("+", "1", a), ("exp", a)),
        (("exp", a), ("/", "1", ("-", "1", a))),
        (("*", ("exp", a), ("-", "1", a)), "1"),
        (("log", a), ("-", a, "1")),
        (("-", "1", ("/", "1", a)), ("log", a)),
        (("sqrt", ("*", a, b)), ("/", ("+", a, b), "2")),
        (("sqrt", ("^", a, "2")), a),
        (("^", ("sqrt", a), "2"), ("abs", a)),
        (("exp", ("log", a)), ("abs", a)),
        (("/", a, a), ("above", ("abs", a), "0")),
        (("^", a, b), ("+", "1", ("*", b, ("-", a, "1")))),
        (("^", ("max", a, "0"), ("abs", b)), ("*", ("max", a, "0"), ("+", "1", ("abs", b)))),
        (("min", a, b), ("max", a, b)),
        (a, ("*", a, b)),
        (a, ("+", a, b)),
    ]


def random_case(rng: random.Random) -> Case:
    names = "xyz"[: rng.choice([1, 2, 2, 3])]
    left, right = (random_tree(rng, names, rng.randrange(3)) for _ in range(2))
    if rng.random() < 0.7:
        left, right = rng.choice(_near_truths(left, right))[:: rng.choice([1, 1, 1, -1])]
    if rng.random() < 0.4:
        operation, other = rng.choice("+-*/"), random_tree(rng, names, rng.randrange(2))
        left, right = (operation, left, other), (operation, right, other)
    hypotheses: list[tuple[str, str, Tree]] = []
    for index, x in enumerate(names):
        for signs in rng.choice(
            [[], ["> >="], ["> >="], ["< <="], ["> >=", "< <="], ["> >=", ">= <="], ["="]]
        ):
            bound = random_tree(rng, names[:index], rng.choice([0, 0, 1, 2]) if index else 0)
            hypotheses.append((x, rng.choice(signs.split()), bound))
        if rng.random() < 0.08:
            hypotheses.append((x, "integer", ""))
    return Case(left, "==" if rng.random() < 0.08 else "<=", right, hypotheses)


def judge(case: Case, samples: int) -> list[str]:
    """The verdicts on the case. A wrong one starts with "wrong"."""
    try:
        found = verify(inequality=case.inequality, assume=case.assume, effort=0.02)["inequality1"]
    except InputError:
        return ["refused"]
    verdicts = [found.status.value]
    if found.status == "refuted":
        with mp.workdps(700):
            witness = {name: mpf(found.witness.get(name, 0)) for name in "xyz"}
            if not case.is_violated(witness, mpf(10) ** -650):
                verdicts.append(f"wrong: refuted at {found.witness}")
    lemma = read_lemma(case.inequality, case.assume)
    with (
        patch.object(Prover, "_looks_false", return_value=False),
        patch("adambounds.audit.prover.MAX_GOALS", 20),
    ):
        if proves(lemma, lemma.links[0]):
            verdicts.append("proved by the prover alone")
    if any(verdict.startswith("proved") for verdict in verdicts):
        if found.status == "refuted":
            verdicts.append("wrong: both proved and refuted")
        with mp.workdps(100):
            points = case.points(random.Random(0), samples)
            if point := next((point for point in points if case.is_violated(point, 1e-30)), None):
                verdicts.append(f"wrong: proved, but false at { {x: float(point[x]) for x in point} }")
    return verdicts


def main(count: int = 1000, seed: int = 0) -> int:
    rng, tally = random.Random(seed), Counter[str]()
    for _ in range(count):
        for verdict in judge(case := random_case(rng), samples=1000):
            tally[verdict.partition(":")[0]] += 1
            if verdict.startswith("wrong"):
                print(f"{case.inequality} assuming {'; '.join(case.assume)}: {verdict}", flush=True)
    print(dict(tally))
    return 1 if tally["wrong"] else 0


if __name__ == "__main__":
    sys.exit(main(*map(int, sys.argv[1:])))
