"""An optimiser's run on given gradients, as formulas over all steps at once.

The optimiser's own ``step`` is traced in sympy. Each entry of its state follows a linear recursion or a
running maximum, and these have closed forms in the language's operators. So a long run needs no loop.
"""

from collections.abc import Callable, Mapping

import numpy as np
import sympy as sp

from adambounds.algorithms.adam import Adam
from adambounds.algorithms.base import Algorithm
from adambounds.arithmetic.backends import backend
from adambounds.audit.language import formula
from adambounds.audit.numbers import Array
from adambounds.audit.scope import STEP, Definition, Scope
from adambounds.problems.formulas.symbolic import with_operands
from adambounds.theory.algorithm import update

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


def solved(rule: sp.Expr, before: sp.Symbol, start: sp.Expr) -> sp.Expr | None:
    """The sequence that follows ``rule`` from ``start``, where ``before`` is its previous value."""
    if isinstance(rule, sp.Max) and before in rule.args:
        rest = sp.Max(*(x for x in rule.args if x != before), evaluate=False)
        first = previous(rest, start) if start.free_symbols else start  # only its first value counts
        return None if rest.has(before) else highest(sp.Max(first, rest, evaluate=False))
    factor = rule.diff(before)
    if factor.has(before):
        return None
    return discounted(rule.xreplace({before: 0}) + factor * previous(0, start), factor)


def history(algorithm: Algorithm, numbers: Mapping[str, sp.Expr]) -> dict[str, sp.Expr] | None:
    """Definitions of theta, ``direction``, and the state before and after step t, from g and alpha.

    None if the state depends on theta, as it does with weight decay that is added to the gradient.
    """
    g, theta, t, alpha, direction = sp.symbols("g theta t alpha direction")
    before = {name: sp.Symbol(f"{name}_prev") for name in algorithm.state}
    move, after = algorithm.step(_SYMBOLIC, numbers, before, g, theta, t)
    names = {rule: sp.Symbol(name) for name, rule in after.items() if rule != g}
    move = move.xreplace(names)
    after = {
        name: with_operands(rule, [x.xreplace(names) for x in rule.args]) for name, rule in after.items()
    }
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


def closed_loop(sample: Callable[[Scope, int, Array], Array]) -> dict[str, Definition]:
    """Algorithm 1's state before each step, where the sample is ``sample(scope, index, theta)``."""
    names = ("theta", "m_prev", "v_prev")

    def unroll(scope: Scope) -> dict[str, Array]:
        numbers = scope.numbers
        constants = scope["alpha"], scope["beta1"], 1 / scope["T"], scope["eps"]
        states = [(scope["start"], numbers.number(0), scope["v_init"])]
        for index in range(scope.sizes[STEP] - 1):
            theta, m, v = states[-1]
            states.append(update(theta, m, v, sample(scope, index, theta), *constants, numbers.sqrt)[:3])
        like = (*constants, *states[-1], np.empty((1, 1, 1)))
        columns = (np.broadcast_arrays(*column, *like)[: len(states)] for column in zip(*states, strict=True))
        return {name: np.concatenate(column, STEP) for name, column in zip(names, columns, strict=True)}

    return dict.fromkeys(names, unroll)


def at_step(values: Array, index: int) -> Array:
    return values[..., index : index + 1, :, :]
