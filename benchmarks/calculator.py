"""The calculator against sympy's lambdify to mpmath, at 30 digits."""

import subprocess
import sys
import time
from collections.abc import Iterator

import mpmath
from lambdify_peer import CLASSICAL, GENERAL, lambdified
from timing import Comparison, command, interleave

import adambounds as ab

PEER = "sympy lambdify to mpmath"


def peer_job(parameters):
    """One evaluation, with the lambdify and the conversion of the inputs left out of the time."""
    function, arguments = lambdified(parameters)

    def evaluate():
        with mpmath.workdps(45):
            return function(*arguments)

    return evaluate


def one_setting(parameters):
    setting = ab.Setting(**parameters)

    def evaluate():
        result = ab.bound(setting, theorem="paper", digits=30)
        return result.alpha_bar, result.bound

    return evaluate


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
        times = interleave({"ours": one_setting(parameters), "peer": peer_job(parameters)})
        yield Comparison(f"bound, paper, p = {p}", times["ours"], times["peer"], PEER, goal=4)

    for rows in (100, 1000):
        T, delta = [f"{1000 + 37 * k}e3" for k in range(rows)], [f"{k + 1}e-3" for k in range(100)]
        p, L0 = [f"{k + 1}/{rows * 6 // 10}" for k in range(rows)], [f"{100 + k}e-2" for k in range(100)]
        for vary, goal in (({"T": T, "delta": delta}, 100), ({"p": p, "L0": L0}, 12)):
            times = interleave({"ours": grid(GENERAL, vary), "peer": peer_job(GENERAL)})
            name = f"a cell of a {rows} x 100 table over {' and '.join(vary)}"
            yield Comparison(name, times["ours"] / rows / 100, times["peer"], PEER, goal)

    line = ("bound", "--preset", "quadratic", "--theorem", "paper")
    script = [sys.executable, __file__.replace("calculator.py", "lambdify_peer.py")]
    jobs = {
        "peer": lambda: subprocess.run(script, check=True, stdout=subprocess.DEVNULL),
        "warm": command(*line),
        "cold": command(*line, cold=True),
    }
    times, peer = interleave(jobs, time.perf_counter), "a script that imports sympy and lambdifies"
    yield Comparison("`bound --theorem paper`", times["warm"], times["peer"], peer, goal=2)
    yield Comparison("the same, first run", times["cold"], times["peer"], peer)
