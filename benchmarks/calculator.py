"""The calculator against sympy's lambdify to mpmath, at 30 digits."""

import os
import random
import subprocess
import sys
import time
from collections.abc import Iterator
from itertools import cycle, product

from lambdify_peer import CLASSICAL, GENERAL, evaluate, lambdified, largest_grad_norm, read
from scipy.optimize import brentq
from timing import Comparison, command, interleave

import adambounds as ab

PEER = "sympy lambdify to mpmath"
FEW = ("L0", "gap", "delta")
ALL = (*FEW, "Lp", "A", "C", "rho1", "grad_norm", "beta1", "eps", "v_init")


def settings(parameters, changing):
    """An endless supply of numerals, in which T and ``changing`` differ from one call to the next."""
    rng = random.Random(0)

    def one():
        changes = {k: f"{float(v) * rng.uniform(0.9, 1):.6g}" for k, v in parameters.items() if k in changing}
        return parameters | changes | {"T": str(rng.randrange(10**5, 10**7))}

    return cycle([one() for _ in range(5000)])


def peer_job(parameters, changing):
    """Reading the numerals, working out grad_norm if it is missing, and evaluating; not the lambdify."""
    function, supply = lambdified(parameters), settings(parameters, changing)

    def read_and_evaluate():
        given = next(supply)
        if "grad_norm" not in given:
            given = given | {"grad_norm": largest_grad_norm(given, brentq)}
        return evaluate(function, read(given))

    return read_and_evaluate


def peer_cell(parameters):
    """In a table most inputs stay, so reading them is not timed."""
    function, arguments = lambdified(parameters), read(parameters)
    return lambda: evaluate(function, arguments)


def one_setting(parameters, changing):
    supply = settings(parameters, changing)

    def read_and_evaluate():
        result = ab.bound(ab.Setting(**next(supply)), theorem="paper", digits=30)
        return result.alpha_bar, result.bound

    return read_and_evaluate


def grid(parameters, vary):
    setting = ab.Setting(**parameters)

    def read_every_bound():
        for cell in ab.table(setting, vary=vary, theorem="paper", digits=30):
            last = cell.bound
        return last

    return read_every_bound


def measure() -> Iterator[Comparison]:
    for p in ("0", "0.5", "1.99"):
        parameters = {**(GENERAL if p != "0" else CLASSICAL), "p": p}
        without = {name: value for name, value in parameters.items() if name != "grad_norm"}
        for changing, (given, case) in product((FEW, ALL), ((parameters, ""), (without, ", no grad_norm"))):
            times = interleave({"peer": peer_job(given, changing), "ours": one_setting(given, changing)})
            name = f"one bound, p = {p}, {1 + len(given.keys() & changing)} new values{case}"
            yield Comparison(name, times["ours"], times["peer"], PEER, goal=4)

    for rows in (100, 1000):
        T, delta = [f"{1000 + 37 * k}e3" for k in range(rows)], [f"{k + 1}e-3" for k in range(100)]
        p, L0 = [f"{k + 1}/{rows * 6 // 10}" for k in range(rows)], [f"{100 + k}e-2" for k in range(100)]
        for vary, goal in (({"T": T, "delta": delta}, 100), ({"p": p, "L0": L0}, 12)):
            times = interleave({"ours": grid(GENERAL, vary), "peer": peer_cell(GENERAL)})
            name = f"a cell of a {rows} x 100 table over {' and '.join(vary)}"
            yield Comparison(name, times["ours"] / rows / 100, times["peer"], PEER, goal)

    line = ("bound", "--preset", "quadratic", "--theorem", "paper")
    script = [sys.executable, __file__.replace("calculator.py", "lambdify_peer.py")]
    jobs = {
        "peer": lambda: subprocess.run(script, check=True, stdout=subprocess.DEVNULL),
        "ours": command(*line, HOME=os.devnull),
    }
    times, peer = interleave(jobs, time.perf_counter), "a script that imports sympy and lambdifies"
    yield Comparison("`bound --theorem paper`, no writable home", times["ours"], times["peer"], peer, goal=3)
