"""The paper's theorems, as one entry of the registry."""

from collections.abc import Mapping

from adambounds.theorems.paper import evaluation
from adambounds.theorems.paper.sweep import sweep
from adambounds.theorems.theorem import Definition, Theorem


def _definitions() -> Mapping[str, Definition]:
    from adambounds.theorems.paper.definitions import DEFINITIONS

    return DEFINITIONS


THEOREM = Theorem(
    identity=evaluation.IDENTITY,
    claims=tuple(evaluation.CLAIMS.values()),
    solve=evaluation.bound,
    horizon=evaluation.horizon,
    options=("alpha_bar", "lr", "A_tail"),
    is_default=True,
    definitions=_definitions,
    sweep=sweep,
    depends_on_units=True,
)
