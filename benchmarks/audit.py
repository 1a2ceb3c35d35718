"""The audit's search against a plain script under SciPy's differential evolution, and the whole run.

The peer gets each inequality written out by hand for T = 10 and d = 1, and stops as soon as it reaches
99% of our ratio, or gives up after 400 generations. It confirms nothing, and tries no other T or d.
"""

import math
import time
from collections.abc import Callable, Iterator
from itertools import count

from scipy.optimize import differential_evolution
from timing import Comparison, command, interleave

from adambounds.audit.verify import verify

T = 10


def steps(x):
    """From log v_init, log eps, log(1 - beta1) and the gradients' inverse sinh, at alpha_bar = 1."""
    v, eps, beta1, m = 10 ** x[0], 10 ** x[1], 1 - 10 ** x[2], 0.0
    for g in (1e-3 * math.sinh(entry) for entry in x[3:]):
        predictable = 1 / (math.sqrt(T - 1) * (math.sqrt(v) + eps))
        v, m = (1 - 1 / T) * v + g * g / T, beta1 * m + (1 - beta1) * g
        yield g, m, 1 / (math.sqrt(T) * (math.sqrt(v) + eps)), predictable, beta1


def sum_of_delta(x):
    return sum(predictable - lam for _, _, lam, predictable, _ in steps(x)) * math.sqrt(T * 10 ** x[0]) / 2


def momentum_by_jensen(x):
    energy = best = 0.0
    for g, m, lam, _, beta1 in steps(x):
        energy = beta1 * energy + (lam * g) ** 2
        best = max(best, (lam * m) ** 2 / (4 * (1 - beta1) * energy + 1e-300))
    return best


def peer(ratio: Callable, target: float) -> Callable[[], object]:
    bounds, seeds = [(-8, 10), (-10, 4), (-4, 0), *[(-21, 21)] * (T - 1)], count()
    return lambda: differential_evolution(
        lambda x: -ratio(x.tolist()),
        bounds,
        seed=next(seeds),
        maxiter=400,
        tol=0,
        polish=False,
        callback=lambda intermediate_result: -intermediate_result.fun >= 0.99 * target,
    )


def measure() -> Iterator[Comparison]:
    for id, ratio in {"eq28": sum_of_delta, "eq31b": momentum_by_jensen}.items():
        jobs = {"ours": lambda id=id: verify(id), "peer": peer(ratio, verify(id)[id].ratio)}
        times = interleave(jobs, repeats=3)
        yield Comparison(f"search {id}", times["ours"], times["peer"], "SciPy differential evolution", goal=2)
    run, start = command("verify"), time.perf_counter()
    run()
    yield Comparison("`adambounds verify`, all claims", time.perf_counter() - start)
