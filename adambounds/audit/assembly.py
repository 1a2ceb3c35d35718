"""Checking that a theorem's statement is put together correctly from the steps of its proof.

A statement is a chain of definitions, and conditions on them. An assembly claim says again, apart from
the statement, what the proof's steps give for each defined name, in one line of one of these forms:

==================  =====================================================================
``formula <= name``   the steps bound some quantity by the formula, and go on to use name
``name <= formula``   likewise from below; or name is a condition, and formula its need
``name == formula``   name is notation
==================  =====================================================================

A condition is a margin that must be positive. A name that has no line is a mere abbreviation, which no
formula may use. So every term of the statement that matters is held against the proof.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import lru_cache

import numpy as np
import sympy as sp

from adambounds.audit.check import Options, Outcome, confirm, scores
from adambounds.audit.domain import Domain
from adambounds.audit.language import Relation, by_name
from adambounds.audit.numbers import FLOATS, Array
from adambounds.audit.scope import Scope
from adambounds.audit.search import sample

SAMPLES = 6000
_ABSENT = sp.Integer(10) ** 100  # the margin of a condition that the statement does not make


@dataclass(frozen=True, eq=False)
class Statement(Domain):
    """A theorem's formulas at random admissible inputs. All lines share one sample."""

    stated: frozenset[str] = field(default_factory=frozenset)
    """The names that the theorem defines."""

    def check(self, relation: Relation, options: Options) -> Outcome:
        genes, scope = _sampled(self, options)
        with np.errstate(all="ignore"):
            found = np.broadcast_to(scores(relation, self, scope), genes.shape[1:])
            for link in self.hypotheses:  # at a tie, floats may admit an input that balls do not
                left, right = map(scope.value, link.sides)
                is_clear = left.value + left.error < right.value - right.error
                found = np.where(is_clear.ravel(), found, -np.inf)
            inputs = self.decode(genes[:, [found.argmax()]])
        decision = confirm(relation, self, inputs)
        return Outcome(relation.text, self.about, *decision, self.witness(inputs), len(found))


@lru_cache(maxsize=8)
def _sampled(domain: Statement, options: Options) -> tuple[Array, Scope]:
    """Half uniform, and half with many genes at their ends."""
    rng, count = np.random.default_rng(options.seed), max(100, int(SAMPLES * min(options.effort, 8))) // 2
    corners = sample([variable.size for variable in domain.variables.values()], count, rng)
    genes = np.concatenate([corners, rng.random(corners.shape)], 1)
    return genes, domain.scope(FLOATS, domain.decode(genes))


def statement(
    about: str, definitions: Mapping[sp.Symbol, sp.Expr], conditions: tuple[str, ...] = ()
) -> Statement:
    """The theorem's own definitions, margins among them. Give it inputs by ``where`` and ``assuming``.

    ``conditions`` names the margins that the proof needs, so that one that is missing is refuted.
    """
    formulas = dict.fromkeys(conditions, _ABSENT) | by_name(definitions)
    return Statement(about, {}, formulas, stated=frozenset(formulas))
