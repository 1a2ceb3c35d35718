"""The campaign's attack on the budget D: the strongest oracle that we know, and the least D to aim at.

At every step the oracle stakes its whole variance on one answer, which throws z_t exactly to a target.
Until that answer comes the path is deterministic, so its probability is a product and needs no sampling.
"""

import math
from functools import cache
from itertools import product

import numpy as np

from adambounds.arithmetic.backends import FLOATS
from adambounds.arithmetic.rounding import round_up
from adambounds.simulation.compiler.simd import Compiled
from adambounds.simulation.witness.forced import TracedTrap, pack
from adambounds.simulation.witness.shapes import Recipe, build, floats
from adambounds.theorems.checker import check

TARGETS = 16  # one a lane
ROWS = ("target", "theta", "m", "v", "won", "level")


@cache
def kernel(has_powers):
    def trace(code, state, numbers, table, steps):
        trap = TracedTrap(numbers, table, has_powers)
        xp, n, rows = trap.xp, trap.numbers, range(0, len(ROWS) * TARGETS, TARGETS)
        with code.loop(0, steps):
            target, theta, m, v, won, level = (state[row] for row in rows)
            f, h = trap.phi(theta)
            # The next z is theta - lambda(g) (g + b m), so the winning g is a root of a quadratic.
            throw = theta - target
            reach = n.alpha**2 - throw**2 * n.kappa
            offset = n.alpha * n.beta1 / (1 - n.beta1) * m - throw * n.eps
            root = xp.sqrt(offset**2 * n.kappa + (1 - n.kappa) * v * reach)
            jump = (throw * root - n.alpha * offset) / reach - h
            plays = (reach > 0) & (xp.abs(jump) > 0)
            variance, jump = xp.where(plays, trap.variance(f, h), 0), xp.where(plays, jump, 1)
            won = won + (1 - won) * variance / (variance + jump**2)
            level = xp.where(plays, xp.minimum(level, trap.step(theta, m, v, h + jump)[3]), level)
            lost = trap.step(theta, m, v, h - variance / jump)[:3]
            for row, lanes in zip(rows, (target, *lost, won, level), strict=True):
                state[row] = lanes

    return Compiled(trace, "fffi", TARGETS)


def play(trap, x, alpha_bar, targets):
    """For each target on the wall: the probability of reaching it, and the least f - f* on arrival."""
    numbers, table, has_powers = pack(trap, x, alpha_bar)
    state = np.array(np.broadcast_arrays(targets, 0, 0, x.v_init, 0, math.inf))
    kernel(has_powers)(state, numbers, table, int(x.T) - 1)
    return state[-2], trap.copies * state[-1]


def bold_height(setting, alpha_bar):
    """The greatest height found that max F(z_t) reaches with probability above delta."""
    x, best = floats(setting), 0.0
    for lean, copies in product((1, 0.1, 0.003, 1e-9), {0.0, math.log(x.d)}):
        trap = build(Recipe("slide", 600, lean, slope=math.log(lean), copies=copies), x, alpha_bar)
        if trap.unproved(setting):
            continue
        low, high = 1e-7 * alpha_bar, alpha_bar
        for _ in range(3):
            targets = np.geomspace(low, high, TARGETS)
            won, level = play(trap, x, alpha_bar, targets)
            if not (wins := np.flatnonzero(won > x.delta * (1 + 1e-9))).size:
                break
            best = max(best, level[wins].max())
            low, high = targets[wins[-1]], targets[min(wins[-1] + 1, TARGETS - 1)]
    return best


def least_budget(accepted):
    """The check of a sharp certificate for the same stepsize, with its shares chosen for a small D."""
    certificate = accepted.certificate
    setting, formulas = certificate.setting, certificate.statement.formulas.program
    needs = formulas.function(("D", "U", "Q_needed", "S_needed"), formulas.branch(setting.values), FLOATS)
    given = vars(floats(setting)) | {"alpha_bar": float(certificate.alpha_bar)}

    def solved(share, eta, rest):
        x = {name: float(value) for name, value in certificate.numbers.items()}
        x |= {"delta1": share * given["delta"], "eta": eta, "eta_prime": rest * (1 - eta)}
        try:
            for _ in range(20):
                D, U, Q, S = needs(given | x)
                x |= {"G_z": x["G_z"] * (1.0001 * D / U) ** 0.5, "Q": 1.01 * Q, "S": 1.01 * S}
            return float(D), {name: round_up(value, 9) for name, value in x.items() if value > 0}
        except (ArithmeticError, ValueError, TypeError):
            return math.inf, {}

    grid = product((0.02, 0.07, 0.2, 0.5, 0.8, 0.97), (0.05, 0.5, 0.97), (0.02, 0.8))
    for D, numbers in sorted((solved(*shares) for shares in grid), key=lambda pair: pair[0]):
        if accepted.heights["D"] > D and (outcome := check(certificate.replace(**numbers))).accepted:
            return outcome
    return accepted
