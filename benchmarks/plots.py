"""Drawing and saving pictures, beside the least that matplotlib needs for a file of the same size."""

import time
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from matplotlib.figure import Figure
from timing import Comparison, command, interleave

import adambounds as ab
from adambounds.problems.data.table import read_table
from adambounds.report.plots.gallery import DPI, HEIGHT, WIDTH

SMOOTH = ab.Setting.preset("smooth")
BARE = "matplotlib with one bare line on each of two axes"


def bare(path):
    figure = Figure(figsize=(2 * WIDTH, HEIGHT), layout="constrained")
    for ax in figure.subplots(1, 2):
        ax.plot([0, 1])
    figure.savefig(path, dpi=DPI)


def _reading(path):
    np.savetxt(path, np.random.default_rng(0).normal(size=(100_000, 20)), fmt="%.6f", delimiter=",")
    jobs = {"ours": lambda: read_table(path).numbers(), "peer": lambda: np.loadtxt(path, delimiter=",")}
    times = interleave(jobs, repeats=3)
    return Comparison("reading a CSV file of 1e5 rows and 20 columns", *times.values(), "numpy.loadtxt")


def measure() -> Iterator[Comparison]:
    instance = ab.Instance("x**4/4", "gaussian:1")
    results = {
        "a table of 9 points, with its cells": ab.table(SMOOTH, vary={"T": "1e4:1e12:9"}),
        "a table of 90 points, with its cells": ab.table(SMOOTH, vary={"T": "1e4:1e12:90"}),
        "1e3 runs": ab.simulate(instance, T=100, alpha_bar=1, runs="1e3", keep=10),
        "1e6 runs": ab.simulate(instance, T=100, alpha_bar=1, runs="1e6", keep=10),
        "the confidence bound, with its runs on the plateau": ab.lower_confidence(T="1e5", runs=64),
    }
    with TemporaryDirectory() as folder:
        path = str(Path(folder, "picture.png"))
        jobs = {f"two pictures of {name}": partial(ab.save_plot, x, path) for name, x in results.items()}
        times = interleave({**jobs, BARE: partial(bare, path)}, repeats=3)
        yield from (Comparison(name, times[name], times[BARE], BARE) for name in jobs)

        yield _reading(str(Path(folder, "data.csv")))

        lines = {
            "table": ("--preset", "smooth", "--vary", "T=1e4:1e12:9"),
            "explain": ("--preset", "smooth"),
            "compare": ("x**4/4", "--noise", "gaussian:1"),
            "simulate": ("x**4/4", "--noise", "gaussian:1", "--T", "1e4"),
        }
        commands = {
            f"`{name} --plot`": command(name, *flags, "--plot", path) for name, flags in lines.items()
        }
        times = interleave(commands, time.perf_counter, repeats=3)
        yield from (Comparison(name, seconds) for name, seconds in times.items())
