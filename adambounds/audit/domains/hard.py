"""The instances of the two lower bounds, on the rare paths that their proofs follow."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
import sympy as sp

from adambounds.audit.domain import Domain
from adambounds.audit.domains.runs import ALGORITHM, SUMS, clock
from adambounds.audit.language import by_name, define, formula
from adambounds.audit.numbers import Array
from adambounds.audit.recursion import at_step, closed_loop
from adambounds.audit.scope import BRANCH, STEP, Definition, Scope, along
from adambounds.audit.variables import between, magnitude, momentum, signed, whole
from adambounds.problems.hard import staircase
from adambounds.theory import descent, lower

BLOCKS, CLIMBED = 16, 64

PLATEAU_THEORY = by_name(lower.PLATEAU)
STAIRCASE_THEORY = by_name(lower.STAIRCASE, lower.BRANCHES)
_STAIRCASE = staircase(BLOCKS)[0]
_RUN = by_name(descent.STEP) | {"S": SUMS["S"]}


def _plateau_slope(u: Any, chi: Any, L: Any, alpha_bar: Any, maximum: Callable[[Any, Any], Any]) -> Any:
    """(53), as the least of its three lines, cut off at 0."""
    return chi * maximum(-maximum(maximum(-2 - u / L, 8 * u / alpha_bar), -1 + 0 * u), 0 * u)


def _plateau_formula(point: str) -> sp.Expr:
    arguments = map(formula, (point, "chi", "L", "alpha_bar"))
    return _plateau_slope(*arguments, lambda a, b: sp.Max(a, b, evaluate=False))  # type: ignore[call-arg]


def _single_spike(scope: Scope, index: int, theta: Array) -> Array:
    slope = _plateau_slope(theta, scope["chi"], scope["L"], scope["alpha_bar"], scope.numbers.maximum)
    return slope + at_step(scope["noise"], index)


PLATEAU = Domain(
    "the range of Proposition B.1",
    {
        "T": whole(8, 1e6),
        "alpha_bar": magnitude(1e-4, 1),
        "rarity": between(0, 1),
        "room": magnitude(1e-9, 1),
        "split": between(1e-9, 1 - 1e-9),
    },
    PLATEAU_THEORY
    | define(
        delta="(8/T)^rarity/8",
        v_init="room*split/(8*delta)",
        eps="sqrt(room*(1 - split)/(8*delta))",
        beta1="0",
    ),
    effort=0.3,
    shown=("delta", "v_init", "eps"),
)

PLATEAU_PAIRS = PLATEAU.where(
    "any two points",
    x=signed(1e-6, 1e4),
    apart=signed(1e-6, 1e4),
    h_x=_plateau_formula("x"),
    h_y=_plateau_formula("x + apart"),
)


def _spiked(T: int, effort: float) -> Domain:
    run = PLATEAU.where(
        f"T = {T}, one spike at step k",
        T=str(T),
        k=whole(1, T // 2),
        after="above(t, k)",
        spike="above(t, k - 1) - after",
        noise="H*spike",
        h=_plateau_formula("theta"),
        g="h + noise",
    )
    definitions = {**_RUN, **run.definitions, **closed_loop(_single_spike)}
    fixed = {"start": 0, "t": clock(T - 1)}
    return replace(run, definitions=definitions, fixed=fixed, sizes={STEP: T - 1}, effort=effort)


SPIKED = (_spiked(8, 0.1), _spiked(9, 0.1), _spiked(120, 0.1))

QUADRATICS = tuple(
    Domain(
        f"the quadratic (56), T = {T}",
        ALGORITHM,
        _RUN | STAIRCASE_THEORY | define(h="theta", g="h") | closed_loop(lambda scope, index, theta: theta),
        {"T": T, "start": 1},
        {STEP: T - 1},
        0.4,
    )
    for T in (2, 10, 40)
)


def _stairs(scope: Scope, x: Array) -> Array:
    return _STAIRCASE.gradient([x], scope.numbers)[0]


def _slopes(**points: str) -> dict[str, Definition]:
    """Definitions of the staircase's gradient at the given points."""
    return dict.fromkeys(points, lambda scope: {h: _stairs(scope, scope[x]) for h, x in points.items()})


STAIRCASE_PAIRS = Domain(
    f"the staircase with {BLOCKS} blocks, two points within 1",
    {"x": between(-3, 2 * BLOCKS + 1), "apart": between(-1, 1), "p": between(1, 1.99)},
    define(y="x + apart") | _slopes(h_x="x", h_y="y"),
)

CLIMB = Domain(
    f"the first {CLIMBED} steps up {BLOCKS} blocks; j is the block",
    ALGORITHM | {"T": whole(10, 1e14), "alpha_bar": magnitude(1e-2, 1e3), "beta1": momentum(0.999)},
    _RUN
    | STAIRCASE_THEORY
    | define(
        g="-h",
        Q_j="1/mu^2 + sqrt(T)/(2^(j + 1)*mu)",
        climbing="above(2*n, theta)",
        inside="above(2*j + 2, theta) - above(2*j, theta)",
        residence="running(inside)",
        exposure="mean(residence/2^(j + 1))",  # with weight 1: the sum over blocks
    )
    | _slopes(h="theta")
    | closed_loop(lambda scope, index, theta: -_stairs(scope, theta)),
    {"start": 0, "n": BLOCKS, "j": along(BRANCH, np.arange(BLOCKS)), "weight": 1},
    {BRANCH: BLOCKS, STEP: CLIMBED},
    0.12,
)
