"""Objectives that meet Assumptions 3.1 and 3.2, seen at three points.

At the point x, F is f - f* and G is the gradient's norm. A second point lies ``reach`` <= 1/Lp away,
with F_near, the gradient's ``change``, and the first-order term ``tangent``. A third lies at any
``distance``, with G_far.
"""

from collections.abc import Mapping, Sequence
from fractions import Fraction
from functools import cache

import sympy as sp

from adambounds.audit.domain import Domain
from adambounds.audit.language import by_name, define, formula
from adambounds.audit.variables import between, magnitude, scalar, signed
from adambounds.errors import refuse
from adambounds.problems.formulas.catalogue import CATALOGUE
from adambounds.problems.formulas.objectives import FormulaObjective
from adambounds.problems.formulas.smoothness import Smoothness
from adambounds.problems.formulas.symbolic import derivative, substituted
from adambounds.problems.instance import Instance
from adambounds.theory import paper

MAX_DIMENSION = 16

_X = sp.Symbol("x")


def _length(vector: Sequence[sp.Expr]) -> sp.Expr:
    if len(vector) == 1:
        return sp.Abs(vector[0], evaluate=False)
    return sp.sqrt(sp.Add(*(entry**2 for entry in vector)))


def _family(about: str, gap: sp.Expr, slopes: list[sp.Expr], variables: list[sp.Symbol]) -> Domain:
    x, near, far = (sp.symbols(f"{stem}1:{len(variables) + 1}") for stem in ("x", "near", "far"))
    steps = [entry / (formula("Lp") * sp.Max(1, _length(near), evaluate=False)) for entry in near]

    def moved(part: sp.Expr, offsets: Sequence[sp.Expr]) -> sp.Expr:
        return substituted(part, {old: a + b for old, a, b in zip(variables, x, offsets, strict=True)})

    here = [moved(slope, [0] * len(x)) for slope in slopes]
    views = {
        "F": moved(gap, [0] * len(x)),
        "G": _length(here),
        "reach": _length(steps),
        "F_near": moved(gap, steps),
        "change": _length([moved(slope, steps) - old for slope, old in zip(slopes, here, strict=True)]),
        "tangent": sp.Add(*(slope * step for slope, step in zip(here, steps, strict=True))),
        "distance": _length(far),
        "G_far": _length([moved(slope, far) for slope in slopes]),
    }
    searched = {
        entry.name: variable
        for point, variable in ((x, signed(1e-4, 1e4)), (near, signed(1e-4, 1)), (far, signed(1e-4, 1e6)))
        for entry in point
    }
    return Domain(
        about, searched, by_name({name: paper.SCALES[name] for name in (paper.q, paper.K, paper.C_q)}) | views
    )


def _kinked() -> Domain:
    """The slope of f' is the largest allowed at 0, and then the largest allowed at ``knee``.

    The second piece starts 1/Lp past the knee, so whatever can see it has at least the knee's gradient.
    """
    past = "max(abs(x) - knee - 1/Lp, 0)"
    gap = formula(f"first*x^2/2 + (second - first)*{past}^2/2")
    slope = formula("first*x + (second - first)*(max(x - knee - 1/Lp, 0) - max(-x - knee - 1/Lp, 0))")
    return _family("convex f with a piecewise linear gradient", gap, [slope], [_X]).where(
        L0=magnitude(1e-4, 1e4),
        Lp=magnitude(1e-4, 1e4),
        knee=magnitude(1e-3, 1e3),
        first=sp.Piecewise((formula("L0 + Lp"), sp.Eq(formula("p"), 0)), (formula("L0"), True)),
        **define(second="L0 + Lp*(first*knee)^p"),
    )


def of_instance(instance: Instance, constants: Smoothness, source: str = "proved") -> Domain:
    """A formula, with constants that are proved or asserted for it."""
    objective, d = instance.objective, instance.d
    if not isinstance(objective, FormulaObjective):
        raise refuse("objective", objective.text, "must be a formula, or a name in the catalogue")
    if d > MAX_DIMENSION:
        raise refuse("d", d, f"must be at most {MAX_DIMENSION} for a search over points")
    variables, value = objective.variables, objective.expression
    if objective.is_summed:
        variables = list(sp.symbols(f"y1:{d + 1}", real=True))
        value = sp.Add(*(substituted(value, {objective.variables[0]: y}) for y in variables))
    listed = ", ".join(f"{name} = {float(number):.6g}" for name, number in constants._asdict().items())
    slopes = [derivative(value, y) for y in variables]
    family = _family(f"f = {objective.text}", value - sp.Rational(instance.f_star), slopes, variables)
    return family.where(
        f"{listed} ({source})", **{name: sp.Rational(n) for name, n in constants._asdict().items()}
    )


@cache
def _catalogue() -> list[tuple[Fraction, Domain]]:
    instances = [Instance(name, f_star=0) for name in CATALOGUE]
    proved = [(instance, constants) for instance in instances if (constants := instance.objective.smoothness)]
    return [
        (constants.p, of_instance(instance, constants).with_effort(0.1)) for instance, constants in proved
    ]


@cache
def objectives() -> tuple[Domain, ...]:
    extremal = _kinked().where(p=scalar(lambda x: 1.9 * x**2))
    return extremal, *(domain for _, domain in _catalogue())


@cache
def sublinear_objectives() -> tuple[Domain, ...]:
    extremal = _kinked().where("p < 1", p=between(0, 0.95))
    return extremal, *(domain for p, domain in _catalogue() if p < 1)


def at_own_height(theory: Mapping[str, sp.Expr]) -> list[Domain]:
    """With a theorem's height U, for a bound on the gradient that is its norm at x."""
    heights = {name: theory[name] for name in ("L", "radius", "U")}
    return [domain.where(**heights, G_z="G") for domain in objectives()]
