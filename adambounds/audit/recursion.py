"""An optimiser's run on given gradients, as formulas over all steps at once.

The optimiser's own ``step`` is traced in sympy. Each entry of its state follows a linear recursion or a
running maximum, and these have closed forms in the language's operators. So a long run needs no loop.
"""

from __future__ import annotations

from collections.abc import Mapping

import sympy as sp

from adambounds.algorithms.adam import Adam
from adambounds.algorithms.base import Algorithm
from adambounds.arithmetic.backends import backend
from adambounds.audit.language import formula

previous, discounted, highest = (sp.Function(name) for name in ("previous", "discounted", "highest"))

ALGORITHM_1 = Adam.algorithm_1(T=10, lr=1)
"""Only its form is used: its numbers come from ``PAPER_NUMBERS``."""

PAPER_NUMBERS = {name: formula(name) for name in ("beta1", "eps", "v_init")} | {"kappa": formula("1/T")}

_SYMBOLIC = backend(
    sqrt=sp.sqrt,
    abs=lambda x: sp.Abs(x, evaluate=False),
    maximum=lambda x, y: sp.Max(x, y, evaluate=False),
    exp=sp.exp,
    expm1=lambda x: sp.powdenest(sp.exp(x)) - 1,  # beta**t - 1, which is defined at beta = 0
    log=sp.log,
    log1p=lambda x: sp.log(1 + x),
)


def solved(update: sp.Expr, before: sp.Symbol, start: sp.Expr) -> sp.Expr | None:
    """The sequence that follows ``update`` from ``start``, where ``before`` is its previous value."""
    if isinstance(update, sp.Max) and before in update.args:
        rest = sp.Max(start, *(x for x in update.args if x != before), evaluate=False)
        return None if rest.has(before) else highest(rest)
    factor = update.diff(before)
    if factor.has(before):
        return None
    return discounted(update.xreplace({before: 0}) + factor * previous(0, start), factor)


def history(algorithm: Algorithm, numbers: Mapping[str, sp.Expr]) -> dict[str, sp.Expr] | None:
    """Definitions of theta, ``direction``, and the state before and after step t, from g and alpha.

    None if the state depends on theta, as it does with weight decay that is added to the gradient.
    """
    g, theta, t, alpha, direction = sp.symbols("g theta t alpha direction")
    before = {name: sp.Symbol(f"{name}_prev") for name in algorithm.state}
    move, after = algorithm.step(_SYMBOLIC, numbers, before, g, theta, t)
    move = move.xreplace({update: sp.Symbol(name) for name, update in after.items() if update != g})
    starts = {name: sp.sympify(value) for name, value in algorithm.init(numbers).items()}
    sequences = {name: solved(after[name], before[name], starts[name]) for name in after}
    path = solved(theta - alpha * move, theta, sp.S.Zero)
    if path is None or any(x is None or x.has(theta) for x in sequences.values()):
        return None
    return {
        **after,
        **{before[name].name: previous(sequence, starts[name]) for name, sequence in sequences.items()},
        "direction": move,
        "theta": previous(path),
        "theta_next": theta - alpha * direction,
    }
