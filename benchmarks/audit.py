"""The audit's search against SciPy's vectorised differential evolution, the lemma checker, and the whole run.

The peer gets each inequality written out by hand in numpy for T = 10 and d = 1, and stops as soon as it
reaches 99% of our ratio, or gives up after 400 generations. It confirms nothing, and tries no other T or d.
"""

import time
from collections.abc import Callable, Iterator
from itertools import count

import numpy as np
from scipy.optimize import differential_evolution
from timing import Comparison, command, interleave

from adambounds.audit.verify import verify

T = 10
LEMMAS = {
    "refute a missing log T": "running(1/t) <= 5",
    "refute a missing sqrt(d)": "total(abs(g)) <= 2*norm(g)",
    "refute a missing sqrt(T)": "abs(m) <= 7*sqrt(v)",
    "refute a lemma that fails after 5,000 steps": "running(g^2/(eps + discounted(g^2, 0.999)))"
    " <= log(1 + discounted(g^2, 0.999)/eps) + 5",
    "search a true lemma to 1e5 steps": "running(g^2/(eps + discounted(g^2, beta2)))"
    " <= log(1 + discounted(g^2, beta2)/eps) + t*log(1/beta2)",
}


def steps(x):
    """From log v_init, log eps, log(1 - beta1) and the gradients' inverse sinh, at alpha_bar = 1."""
    v, eps, beta1, m = 10 ** x[0], 10 ** x[1], 1 - 10 ** x[2], 0.0
    for g in 1e-3 * np.sinh(x[3:]):
        predictable = 1 / (np.sqrt(T - 1) * (np.sqrt(v) + eps))
        v, m = (1 - 1 / T) * v + g * g / T, beta1 * m + (1 - beta1) * g
        yield g, m, 1 / (np.sqrt(T) * (np.sqrt(v) + eps)), predictable, beta1


def sum_of_delta(x):
    return sum(predictable - lam for _, _, lam, predictable, _ in steps(x)) * np.sqrt(T * 10 ** x[0]) / 2


def momentum_by_jensen(x):
    energy = best = 0.0
    for g, m, lam, _, beta1 in steps(x):
        energy = beta1 * energy + (lam * g) ** 2
        best = np.maximum(best, (lam * m) ** 2 / (4 * (1 - beta1) * energy + 1e-300))
    return best


def peer(ratio: Callable, target: float) -> Callable[[], object]:
    bounds, seeds = [(-8, 10), (-10, 4), (-4, 0), *[(-21, 21)] * (T - 1)], count()
    return lambda: differential_evolution(
        lambda x: -ratio(x),
        bounds,
        seed=next(seeds),
        maxiter=400,
        tol=0,
        polish=False,
        vectorized=True,
        updating="deferred",
        callback=lambda intermediate_result: -intermediate_result.fun >= 0.99 * target,
    )


def measure() -> Iterator[Comparison]:
    for id, ratio in {"eq28": sum_of_delta, "eq31b": momentum_by_jensen}.items():
        seeds = count()
        jobs = {
            "ours": lambda id=id, seeds=seeds: verify(id, seed=next(seeds)),
            "peer": peer(ratio, verify(id)[id].ratio),
        }
        times = interleave(jobs, repeats=3)
        yield Comparison(f"search {id}", times["ours"], times["peer"], "vectorised SciPy", goal=2)
    runs = {name: command("verify", "--inequality", text) for name, text in LEMMAS.items()}
    for name, run in (runs | {"all claims": command("verify")}).items():
        start = time.perf_counter()
        run()
        yield Comparison(f"`adambounds verify`: {name}", time.perf_counter() - start)
