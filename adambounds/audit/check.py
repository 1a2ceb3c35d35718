"""Checking one inequality on one family: floats propose, and only balls or a proof decide."""

import math
import zlib
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from enum import StrEnum
from fractions import Fraction
from functools import reduce
from typing import Any, NamedTuple

import numpy as np
import sympy as sp
from flint import arb

from adambounds.arithmetic.balls import precision
from adambounds.audit.domain import Domain
from adambounds.audit.given import Given
from adambounds.audit.language import Relation
from adambounds.audit.numbers import BALLS, FLOATS, Array
from adambounds.audit.scope import Scope, UndecidedBranch
from adambounds.audit.search import BROOD, ISLANDS, climb, sample

GENERATIONS = 60
UNDEFINED = -2.0
"""The score of an admissible input at which the inequality has no value."""
PRECISIONS = (256, 2048)
RESOLUTION = 2.0**-100
"""Sides that agree to this relative accuracy are taken to be equal: balls cannot show equality."""


class Status(StrEnum):
    """From the best to the worst."""

    PROVED = "proved"
    UNREFUTED = "no counterexample found"
    UNDECIDED = "undecided"
    REFUTED = "refuted"

    @property
    def severity(self) -> int:
        return list(Status).index(self)


@dataclass(frozen=True)
class Options:
    seed: int = 0
    effort: float = 1
    shrink: Fraction = Fraction(1)
    """Multiplies every right side, before it is checked."""


@dataclass(frozen=True)
class Outcome:
    """What became of one inequality. ``ratio`` is the largest left/right reached, at ``witness``."""

    statement: str
    domain: str
    status: Status
    ratio: float | None
    witness: Mapping[str, Any]
    evaluations: int
    searched: str = ""
    """How far the search went, where ``domain`` does not say."""
    note: str = ""
    latex: str = field(default="", repr=False)
    """The statement for math mode, as a paper would print it."""

    @property
    def rank(self) -> tuple[int, float]:
        return self.status.severity, -math.inf if self.ratio is None else self.ratio


class Decision(NamedTuple):
    status: Status
    ratio: float | None


def ratios(relation: Relation, scope: Scope) -> Array:
    """left/right in floats, less the rounding error; above 1 means violated, and NaN nothing known."""
    left, right = map(scope.value, relation.sides)
    if relation.is_identity:
        return np.abs(left.value - right.value) / (1e3 * (left.error + right.error) + 1e-290)
    low, high = left.value - left.error, right.value + right.error
    signed = np.where(low > high + 1e-290, np.inf, high / low)
    return np.where(high > 0, low / (high + 1e-290), signed)


def _highest(values: Array) -> Array:
    """For each candidate, leaving out NaN."""
    return np.fmax.reduce(values.reshape(-1, values.shape[-1]), initial=-np.inf)


def _holds(relation: Relation, scope: Scope) -> Array:
    """Entry by entry. NaN, or balls that overlap, give False."""
    left, right = (scope.numbers.bare(scope.value(side)) for side in relation.sides)
    return np.asarray(left < right if relation.is_strict else left <= right, bool)


def claimed(domain: Domain, scope: Scope) -> Array:
    """Whether a claim is made, at each step."""
    return reduce(np.logical_and, (_holds(link, scope) for link in domain.steps), np.array([True]))


def scores(relation: Relation, domain: Domain, scope: Scope) -> Array:
    """What the search maximises, for each candidate: its largest ratio, if that is positive.

    Below come the negative ratios, then UNDEFINED, and then the inputs that break a hypothesis, by how far.
    """
    found = ratios(relation, scope)
    found = _highest(np.where(claimed(domain, scope), found, np.nan) if domain.steps else found)
    found = np.where(found < 0, np.nan_to_num(found / (1 - found), nan=UNDEFINED), found)
    shortfall = np.zeros(1)
    for link in domain.hypotheses:
        left, right = scope.value(link.left).value, scope.value(link.right).value
        distance = np.nan_to_num(np.abs(np.arcsinh(1e30 * left) - np.arcsinh(1e30 * right)), nan=1e3)
        shortfall = shortfall + _highest(np.where(_holds(link, scope), 0, 1 + distance))
    return np.where(shortfall > 0, UNDEFINED - shortfall, found)


def confirm(relation: Relation, domain: Domain, inputs: Mapping[str, Any]) -> Decision:
    """The hypotheses and the relation at one input, in ball arithmetic."""
    for bits in PRECISIONS:
        with precision(bits), np.errstate(all="ignore"):
            try:
                scope = domain.scope(BALLS, inputs)
                if not all(_holds(link, scope).all() for link in domain.hypotheses):
                    continue
                sides = np.broadcast(*map(scope.value, relation.sides), claimed(domain, scope))
            except UndecidedBranch:
                continue
            decisions = [
                _compare(left, right, relation.is_identity) for left, right, counts in sides if counts
            ]
        statuses = {decision.status for decision in decisions}
        status = max(statuses, key=lambda status: status.severity, default=Status.UNDECIDED)
        if status != Status.UNDECIDED:
            return Decision(status, max((x.ratio for x in decisions if x.ratio is not None), default=None))
    return Decision(Status.UNDECIDED, None)


def _compare(left: arb, right: arb, is_identity: bool) -> Decision:
    if not (left.is_finite() and right.is_finite()):
        return Decision(Status.UNDECIDED, None)
    if left > right or (is_identity and left < right):
        ratio = None if is_identity else float(left / right) if right > 0 else math.inf
        return Decision(Status.REFUTED, ratio)
    blur = (left - right).rad()
    if not ((left <= right and not is_identity) or blur <= RESOLUTION * abs(right) or blur < 1e-300):
        return Decision(Status.UNDECIDED, None)
    if is_identity or right.contains(0):
        return Decision(Status.UNREFUTED, None)
    return Decision(Status.UNREFUTED, float(left / right if right > 0 else right / left))


def shrunk(relation: Relation, factor: Fraction) -> Relation:
    return relation if factor == 1 else relation._replace(right=sp.Rational(factor) * relation.right)


def check(relation: Relation, domain: Domain, options: Options, attempt_proof: bool = True) -> Outcome:
    """Prove the relation if that is possible, after a short search that guards the prover; else search."""
    generations = math.ceil(GENERATIONS * domain.effort * options.effort)
    rng = np.random.default_rng([options.seed, zlib.crc32((relation.text + domain.about).encode())])
    if attempt_proof and isinstance(domain, Given):
        glance = _search(relation, domain, 1 + generations // 8, rng)
        if glance.status == Status.REFUTED:
            return glance
        if domain.proves(relation):
            return replace(glance, status=Status.PROVED)
    return _search(relation, domain, generations, rng)


def _search(relation: Relation, domain: Domain, generations: int, rng: np.random.Generator) -> Outcome:
    if not domain.variables:
        return Outcome(relation.text, domain.about, *confirm(relation, domain, {}), domain.witness({}), 1)
    evaluations = 0

    def score(genes: Array) -> Array:
        nonlocal evaluations
        evaluations += genes.shape[1]
        found = scores(relation, domain, domain.scope(FLOATS, domain.decode(genes)))
        return np.broadcast_to(found, genes.shape[1:])

    def examine(genes: Array) -> tuple[Decision, Mapping[str, Array]]:
        inputs = domain.decode(genes[:, None])
        return confirm(relation, domain, inputs), inputs

    np.empty(30 << 20, np.uint8)  # once it has freed this, glibc reuses memory rather than unmap each array
    sizes, alarm = [variable.size for variable in domain.variables.values()], 1.0
    with np.errstate(all="ignore"):
        for genes, found in climb(score, sizes, sample(sizes, 3 * ISLANDS * BROOD, rng), rng, generations):
            if found.max() > alarm:
                alarm = found.max()
                decision, inputs = examine(genes[:, found.argmax()])
                if decision.status == Status.REFUTED:
                    break
        else:
            decision, inputs = examine(genes[:, found.argmax()])
    if decision.status == Status.REFUTED and domain.is_literal:
        inputs = _rounded(relation, domain, inputs)
        decision = confirm(relation, domain, inputs)
    return Outcome(relation.text, domain.about, *decision, domain.witness(inputs), evaluations)


def _rounded(relation: Relation, domain: Domain, inputs: Mapping[str, Array]) -> Mapping[str, Array]:
    """The counterexample, with each input as simple as it can be within its variable's range."""
    for name, variable in domain.variables.items():
        ends, values = variable.decode(np.tile([0.0, 1.0], (variable.size, 1))), inputs[name]
        shorter = (np.char.mod(f"%.{digits}g", values).astype(float) for digits in range(1, 9))
        simple = [np.ones(values.shape), np.zeros(values.shape), *shorter]
        trials = ({**inputs, name: x} for x in simple if ends.min() <= x.min() <= x.max() <= ends.max())
        inputs = next((x for x in trials if confirm(relation, domain, x).status == Status.REFUTED), inputs)
    return inputs
