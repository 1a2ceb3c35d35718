"""An objective and an unbiased oracle with finitely many answers, so that expectations are exact sums.

The noise is u with probability w, and otherwise -u w/(1 - w). Small w gives the rare spikes that a
second-moment assumption allows.
"""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
import sympy as sp

from adambounds.audit.domain import Domain, renamed
from adambounds.audit.domains.runs import ALGORITHM, clock
from adambounds.audit.language import by_name, define, formula
from adambounds.audit.numbers import Array
from adambounds.audit.recursion import at_step, closed_loop
from adambounds.audit.scope import BRANCH, COORDINATE, PATH, STEP, Scope, along
from adambounds.audit.variables import between, magnitude, one_of, scalar, signed, whole, zero_or
from adambounds.theory import descent, paper

_SPIKE = along(BRANCH, [1, 0])
_ORACLE = {
    **by_name(descent.STEP, descent.DESCENT),
    **define(
        weight="spike*w + (1 - spike)*(1 - w)",
        noise="spike*u - (1 - spike)*u*w/(1 - w)",
        variance="u^2*w/(1 - w)",
    ),
}


def _objective(gap: str, slope: str) -> dict[str, sp.Expr]:
    """From f - f* and f' as formulas in x."""

    def function(text: str) -> Callable[[sp.Expr], sp.Expr]:
        return lambda x: renamed(formula(text), lambda name: x if name == "x" else sp.Symbol(name))

    return by_name(descent.on_objective(function(gap), function(slope)))


def _step(d: int, effort: float) -> Domain:
    """Step t = history + 1, after that many gradients equal to ``past``. X is as small as allowed.

    Only differences of f matter here, so theta_t is the origin and f is its expansion about it.
    """
    variables = {
        **ALGORITHM,
        "history": whole(0, 1e5),
        "spare": whole(0, 1e6),
        "past": signed(1e-4, 1e5, (d,)),
        "slope": signed(1e-4, 1e5, (d,)),
        "curvature": signed(1e-5, 1e4, (d,)),
        "jump": signed(1e-4, 1e6, (d,)),
        "cancel": one_of(0, 0, 1),
        "w": magnitude(1e-10, 0.99),
    }
    state = define(
        T="max(10, history + 2) + spare",
        m_prev="(1 - beta1^history)*past",
        v_prev="(1 - 1/T)^history*v_init + (1 - (1 - 1/T)^history)*past^2",
        u="jump - cancel*slope",  # a sample near 0 is an edge case that chance would not hit
        g="h + noise",
        xi="noise",
        X="largest(max(abs(curvature), variance))",
    )
    return Domain(
        f"one step at any stepsize, two-point noise, d = {d}",
        variables,
        _ORACLE | state | _objective("slope*x + curvature*x^2/2", "slope + curvature*x"),
        {"d": d, "theta": 0, "spike": _SPIKE},
        {BRANCH: 2, COORDINATE: d},
        effort,
        ("T", "u"),
    )


STEPS = (_step(1, 1.5), _step(2, 0.4))


def _ambush(scope: Scope, index: int, theta: Array) -> Array:
    noise = scope.numbers.bare(scope.value(formula("taken(armed*noise)")))
    return scope["curvature"] * theta + at_step(noise, index)


def _tree(T: int) -> Domain:
    """The noise stops after its first spike. So there are T paths: a spike at some t < T, or none."""
    t, first = clock(T - 1), along(PATH, np.arange(1, T + 1))
    variables = {
        **ALGORITHM,
        "start": zero_or(1e-3, 1e3),
        "curvature": magnitude(1e-4, 1e3),
        "u": signed(1e-3, 1e5),
        "w": magnitude(1e-6, 0.9),
        "delta": magnitude(1e-4, 0.999),
    }
    sums = define(
        g="h + xi",
        xi="armed*noise",
        X="max(curvature, variance)",
        chance="(1 - w)^(first - 1)*(1 - above(T, first)*(1 - w))",
        S="running(total(h^2))/T",
        N="running(taken(total(xi^2)))/T",
        Z="total(log(1 + running(taken(g^2))/(T*v_init)))",
    )
    fixed = {"T": T, "d": 1, "spike": _SPIKE, "first": first, "armed": 1 * (t <= first)}
    return Domain(
        f"every path of a quadratic with one rare spike, T = {T}",
        variables,
        {"ell": paper.SCALES[paper.ell]}
        | _ORACLE
        | sums
        | _objective("curvature*x^2/2", "curvature*x")
        | closed_loop(_ambush),
        fixed | {"choice": 1 * ((t == first) == _SPIKE)},
        {PATH: T, BRANCH: 2, STEP: T - 1},
        0.5,
    )


TREE = _tree(10)

CLASSICAL_TREE = replace(TREE, definitions={**by_name(paper.definitions()), **TREE.definitions}).where(
    Lp=magnitude(1e-3, 10),
    L0=magnitude(1e-3, 10),
    curvature="L0 + Lp",
    p="0",
    A="0",
    B="1",
    rho2="2",
    C="variance",
    gap="curvature*start^2/2",
    grad_norm="curvature*start",
)

CALIBRATED = CLASSICAL_TREE.where(
    "at the stepsize of (16)",
    alpha_bar="alpha_bar_max",
    X=descent.DOMINATION,
    beta1=between(0, 0.9),
    v_init=magnitude(0.1, 1e3),
    eps=magnitude(1e-8, 1),
    start=zero_or(1e-2, 10),
    u=signed(1e-2, 1e3),
).with_effort(0.15)

FIRST_SUCCESS = Domain(
    "Z_t = growth^t at the first success of a coin, and otherwise 0",
    {"w": magnitude(0.02, 0.9), "c": between(0.5, 1.5)},
    define(
        growth="(1 - w)^(-c/k)",
        chance="(1 - w)^(first - 1)*(1 - above(n + 1, first)*(1 - w))",
        realised="above(n + 1, first)*growth^first",
        compensator="w*growth*(growth^min(first, n) - 1)/(growth - 1)",
    ),
    {"n": 400, "first": along(PATH, np.arange(1, 402))},
    {PATH: 401},
    0.04,
)


def coins(n: int) -> Domain:
    """The centred sum of n coins of bias w, by its binomial law."""
    ways = [int(sp.binomial(n, heads)) for heads in range(n + 1)]
    return Domain(
        f"the exact tail of {n} biased coins",
        {"w": scalar(lambda x: 1 / (1 + 1e3 ** (1 - 2 * x))), "x": magnitude(0.05, 30)},
        define(
            chance="ways*w^heads*(1 - w)^(n - heads)", M="heads - n*w", W="n*w*(1 - w)", J="max(w, 1 - w)"
        ),
        {"n": n, "heads": along(PATH, np.arange(n + 1)), "ways": along(PATH, ways)},
        {PATH: n + 1},
        0.3,
    )
