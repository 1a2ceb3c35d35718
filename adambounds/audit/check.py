"""Checking one inequality on one family: floats propose, and only balls or a proof decide."""

from __future__ import annotations

import math
import zlib
from collections.abc import Mapping
from dataclasses import dataclass, replace
from enum import StrEnum
from fractions import Fraction
from itertools import islice
from typing import Any, NamedTuple

import numpy as np
import sympy as sp
from flint import arb

from adambounds.arithmetic.balls import precision
from adambounds.audit.arena import Arena
from adambounds.audit.given import Given
from adambounds.audit.language import Relation
from adambounds.audit.numbers import BALLS, FLOATS, Array
from adambounds.audit.scope import Scope, UndecidedBranch
from adambounds.audit.search import evolve

GENERATIONS = 60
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
    """Multiplies every right side."""


@dataclass(frozen=True)
class Outcome:
    """What became of one inequality. ``ratio`` is the largest left/right reached, at ``witness``."""

    statement: str
    domain: str
    status: Status
    ratio: float | None
    witness: Mapping[str, Any]
    evaluations: int

    @property
    def rank(self) -> tuple[int, float]:
        return self.status.severity, -math.inf if self.ratio is None else self.ratio


class Verdict(NamedTuple):
    status: Status
    ratio: float | None


def ratios(relation: Relation, scope: Scope) -> Array:
    """left/right in floats, less the rounding error; above 1 means violated, and NaN nothing known."""
    left, right = scope.value(relation.left), scope.value(relation.right)
    if relation.is_identity:
        return np.abs(left.value - right.value) / (1e3 * (left.error + right.error) + 1e-290)
    low, high = left.value - left.error, right.value + right.error
    signed = np.where(low > high + 1e-290, np.inf, high / low)
    return np.where(high > 0, low / (high + 1e-290), signed)


def confirm(relation: Relation, arena: Arena, inputs: Mapping[str, Any]) -> Verdict:
    """The relation at one input, in ball arithmetic."""
    for bits in PRECISIONS:
        with precision(bits), np.errstate(all="ignore"):
            try:
                scope = arena.scope(BALLS, inputs)
                pairs = np.broadcast(scope.value(relation.left), scope.value(relation.right))
            except UndecidedBranch:
                continue
            verdicts = [_compare(left, right, relation.is_identity) for left, right in pairs]
        status = max((verdict.status for verdict in verdicts), key=lambda status: status.severity)
        if status != Status.UNDECIDED:
            return Verdict(status, max((v.ratio for v in verdicts if v.ratio is not None), default=None))
    return Verdict(Status.UNDECIDED, None)


def _compare(left: arb, right: arb, is_identity: bool) -> Verdict:
    if not (left.is_finite() and right.is_finite()):
        return Verdict(Status.UNDECIDED, None)
    if left > right or (is_identity and left < right):
        ratio = None if is_identity else float(left / right) if right > 0 else math.inf
        return Verdict(Status.REFUTED, ratio)
    blur = (left - right).rad()
    if not ((left <= right and not is_identity) or blur <= RESOLUTION * abs(right) or blur < 1e-300):
        return Verdict(Status.UNDECIDED, None)
    if is_identity or right.contains(0):
        return Verdict(Status.UNREFUTED, None)
    return Verdict(Status.UNREFUTED, float(left / right if right > 0 else right / left))


def shrunk(relation: Relation, factor: Fraction) -> Relation:
    return relation if factor == 1 else relation._replace(right=sp.Rational(factor) * relation.right)


def check(relation: Relation, arena: Arena, options: Options, attempt_proof: bool = True) -> Outcome:
    """Prove the relation if that is possible, after a short search that guards the prover; else search."""
    relation = shrunk(relation, options.shrink)
    generations = math.ceil(GENERATIONS * arena.effort * options.effort)
    rng = np.random.default_rng([options.seed, zlib.crc32((relation.text + arena.about).encode())])

    def search(generations: int) -> Outcome:
        verdict, inputs, evaluations = _search(relation, arena, generations, rng)
        return Outcome(relation.text, arena.about, *verdict, arena.witness(inputs), evaluations)

    if attempt_proof and isinstance(arena, Given):
        glance = search(1 + generations // 8)
        if glance.status == Status.REFUTED:
            return glance
        if arena.proves(relation):
            return replace(glance, status=Status.PROVED)
    return search(generations)


def _search(
    relation: Relation, arena: Arena, generations: int, rng: np.random.Generator
) -> tuple[Verdict, Mapping[str, Array], int]:
    if not arena.knobs:
        return confirm(relation, arena, {}), {}, 1

    def score(genes: Array) -> Array:
        found = ratios(relation, arena.scope(FLOATS, arena.decode(genes)))
        worst = np.fmax.reduce(found.reshape(-1, found.shape[-1]), initial=-np.inf)
        return np.broadcast_to(worst, genes.shape[1:])

    def examine(genes: Array) -> tuple[Verdict, Mapping[str, Array]]:
        inputs = arena.decode(genes[:, None])
        return confirm(relation, arena, inputs), inputs

    np.empty(30 << 20, np.uint8)  # once it has freed this, glibc reuses memory rather than unmap each array
    with np.errstate(all="ignore"):
        alarm = 1.0
        history = evolve(score, [knob.size for knob in arena.knobs.values()], rng)
        for genes, scores, evaluations in islice(history, generations):
            if scores.max() > alarm:
                alarm = scores.max()
                verdict, inputs = examine(genes[:, scores.argmax()])
                if verdict.status == Status.REFUTED:
                    return verdict, inputs, evaluations
        return *examine(genes[:, scores.argmax()]), evaluations
