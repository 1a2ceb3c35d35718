"""Witnesses: the time of a default search, and forced runs against a numpy loop.

``python benchmarks/witness.py`` prints the ratios of docs/witnesses.md.
"""

import time
from collections.abc import Iterator

import numpy as np
from timing import Comparison, interleave

from adambounds.setting import Setting
from adambounds.simulation.witness.find import witness
from adambounds.simulation.witness.forced import forced_runs
from adambounds.simulation.witness.shapes import Recipe, build, floats

CLASSES = ("smooth-no-momentum", "smooth", "generalized")
RUNS = 2048


def numpy_runs(trap, x, alpha_bar):
    """S for noise +-1, vectorised across the runs. It does less than ours, which also follows f(z_t)."""
    rng, (knots, slopes) = np.random.default_rng(0), np.transpose(trap.knots)
    theta, m, total, v = *np.zeros((3, RUNS)), np.full(RUNS, x.v_init)
    for _ in range(int(x.T) - 1):
        h = np.interp(theta, knots, slopes)
        g = h + np.copysign(1, rng.random(RUNS) - 0.5)
        v += (g * g - v) / x.T
        m += (1 - x.beta1) * (g - m)
        theta -= alpha_bar / np.sqrt(x.T) * m / (np.sqrt(v) + x.eps)
        total += h * h
    return total / x.T


def measure() -> Iterator[Comparison]:
    x = floats(Setting.preset("smooth", T=10_000))
    trap = build(Recipe("slide", 600), x, 0.5)
    times = interleave(
        {"ours": lambda: forced_runs(trap, x, 0.5, RUNS, 0), "numpy": lambda: numpy_runs(trap, x, 0.5)}
    )
    yield Comparison(f"{RUNS} runs on a trap, T = 1e4", times["ours"], times["numpy"], "numpy", 2)
    for name in CLASSES:
        start = time.process_time()
        witness(Setting.preset(name))
        yield Comparison(f"witness for {name}, T = 1e6", time.process_time() - start)
    start = time.process_time()
    witness(Setting.preset("smooth"), theorem="stock")
    yield Comparison("witness for stock Adam on smooth, T = 1e6", time.process_time() - start)


if __name__ == "__main__":
    questions = [(name, {"T": T}, {}) for T in ("1e6", "1e3") for name in CLASSES]
    questions += [(name, {}, {"theorem": "stock"}) for name in CLASSES[:2]]
    tuned = {"theorem": "stock", "criterion": "probability", "tune": "lr"}
    questions += [(name, {"eps": "1e3"}, tuned) for name in CLASSES[1:]]
    for name, changes, options in questions:
        found = witness(Setting.preset(name, **changes), **options)
        figures = (f"{key} = {getattr(found, key)}" for key in ("lr", "bound", "level", "ratio"))
        print(name, changes, options, *figures, "vacuous" if found.result.vacuous else "", flush=True)
