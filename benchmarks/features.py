"""Every feature through the API and the command, at a usual size and at ten times that."""

import shlex
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import chdir
from typing import NamedTuple

import numpy as np
from timing import command, interleave

import adambounds as ab
from adambounds.problems.data.table import read_table

SMOOTH, QUADRATIC = ab.Setting.preset("smooth"), ab.Setting.preset("quadratic")


class Feature(NamedTuple):
    """``name`` and ``line`` hold {n}, and ``call`` takes it. A ``size`` of 0 means that it has none."""

    name: str
    size: int
    line: str
    call: Callable[[int], object]


def _from_csv(rows: int) -> ab.Setting:
    data = read_table(f"{rows}.csv").numbers()
    return ab.logistic(data[:, :-1], data[:, -1], batch=32).setting(T="1e6")


FEATURES = [
    Feature(
        "bound, both theorems, {n} digits",
        6,
        "bound --preset smooth --digits {n}",
        lambda n: ab.bound(SMOOTH, digits=n),
    ),
    Feature(
        "bound, tuned",
        0,
        "bound --preset smooth --tune v_init,beta1",
        lambda _: ab.bound(SMOOTH, tune="v_init,beta1"),
    ),
    Feature(
        "bound, blocked, with remedies",
        0,
        "bound --preset generalized --lr 0.1",
        lambda _: ab.bound(ab.Setting.preset("generalized"), lr=0.1),
    ),
    Feature("horizon", 0, "horizon --preset smooth --target 0.01", lambda _: ab.horizon(SMOOTH, target=0.01)),
    Feature("explain", 0, "explain --preset smooth", lambda _: ab.explain(SMOOTH)),
    Feature("formula", 0, "formula bound", lambda _: ab.formula("bound")),
    Feature(
        "table to CSV, paper, {n} x 100",
        100,
        "table --preset quadratic --theorem paper --format csv "
        "--vary T=1e4:1e12:{n} --vary delta=1e-6:0.1:100",
        lambda n: ab.export(
            ab.table(QUADRATIC, vary={"T": f"1e4:1e12:{n}", "delta": "1e-6:0.1:100"}, theorem="paper"), "csv"
        ),
    ),
    Feature(
        "table, both theorems, {n} points",
        30,
        "table --preset smooth --vary p=0.1:1.9:{n}",
        lambda n: ab.table(SMOOTH, vary={"p": f"0.1:1.9:{n}"}),
    ),
    Feature(
        "verify a certificate",
        0,
        "verify saved.json",
        lambda _: ab.recheck(ab.load_certificate("saved.json")),
    ),
    Feature(
        "simulate {n} runs, T = 1e4",
        4096,
        "simulate x^4/4 --noise gaussian:1 --T 1e4 --alpha-bar 1 --runs {n}",
        lambda n: ab.simulate(ab.Instance("x^4/4", "gaussian:1"), T=10_000, alpha_bar=1, runs=n),
    ),
    Feature(
        "lower confidence, T = {n}", 10**5, "lower confidence --T {n}", lambda n: ab.lower_confidence(T=n)
    ),
    Feature(
        "lower expectation, T = {n}", 10**4, "lower expectation --T {n}", lambda n: ab.lower_expectation(T=n)
    ),
    Feature(
        "witness, T = {n}",
        10**4,
        "lower --witness --preset smooth --T {n}",
        lambda n: ab.witness(SMOOTH.replace(T=n)),
    ),
    Feature("verify (38), effort {n}", 1, "verify 38 --effort {n}", lambda n: ab.verify(["38"], effort=n)),
    Feature(
        "constants from a CSV of {n} x 30",
        10**4,
        "constants {n}.csv --model logistic --batch 32 --T 1e6",
        _from_csv,
    ),
    Feature(
        "falsify, d = {n}",
        10,
        "constants --objective cosh(x) --L0 1 --Lp 1 --p 1 --d {n}",
        lambda n: ab.falsify(ab.Instance("cosh(x)", d=n), L0=1, Lp=1, p=1),
    ),
    Feature(
        "fit, d = {n}",
        10,
        "constants --objective x^4/4+sin(x) --noise gaussian:1 --start 3 --fit --d {n}",
        lambda n: ab.fit(ab.Instance("x^4/4+sin(x)", "gaussian:1", d=n, start=3)),
    ),
    Feature(
        "bound, stock, cosine schedule, T = {n}",
        10**6,
        "bound --preset smooth --theorem stock --schedule cosine:1000 --T {n}",
        lambda n: ab.bound(SMOOTH.replace(T=n), theorem="stock", schedule="cosine:1000"),
    ),
    Feature(
        "bound, SGD", 0, "bound --preset smooth --theorem sgd", lambda _: ab.bound(SMOOTH, theorem="sgd")
    ),
    Feature(
        "explain, all theorems",
        0,
        "explain --preset smooth --theorem all",
        lambda _: ab.explain(SMOOTH, theorem="all"),
    ),
    Feature("compare, a preset", 0, "compare --preset smooth", lambda _: ab.compare(SMOOTH)),
    Feature(
        "compare, a formula, T = {n}",
        10**4,
        "compare x^4/4 --noise gaussian:1 --T {n}",
        lambda n: ab.compare(ab.Instance("x^4/4", "gaussian:1"), T=n),
    ),
    Feature(
        "constants of a formula, by the rules",
        0,
        "constants --objective x^4-x^2+sin(x) --noise gaussian:1",
        lambda _: ab.Instance("x^4-x^2+sin(x)", "gaussian:1").setting(),
    ),
    Feature(
        "a lemma that fails only at large T",
        0,
        "verify --inequality running(1/t)<=5",
        lambda _: ab.verify(inequality="running(1/t)<=5"),
    ),
    Feature("check", 0, "check --preset smooth", lambda _: ab.check(SMOOTH)),
]


def _write_inputs() -> None:
    ab.bound(SMOOTH, theorem="sharp").certificate.save("saved.json")
    for rows in (10**4, 10**5):
        X = np.random.default_rng(0).standard_normal((rows, 30))
        header = ",".join([*(f"x{k}" for k in range(30)), "y"])
        np.savetxt(f"{rows}.csv", np.c_[X, X[:, 0] > 0], "%.6g", ",", header=header, comments="")


def measure() -> Iterator[tuple[str, float, float]]:
    """Wall seconds, output included: the API, and the command."""
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        _write_inputs()
        for name, size, line, call in FEATURES:
            for n in dict.fromkeys((size, 10 * size)):
                arguments = shlex.split(line.format(n=n))
                jobs = {
                    "api": lambda call=call, n=n: str(call(n)),
                    "command": command(*arguments),
                }
                yield name.format(n=f"{n:,}"), *interleave(jobs, time.perf_counter, repeats=1).values()
