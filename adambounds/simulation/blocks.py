"""What the workers ask of an engine."""

from __future__ import annotations

from typing import NamedTuple, Protocol

import numpy as np

from adambounds.simulation.compiler.elementary import fma
from adambounds.simulation.compiler.recording import Playback
from adambounds.simulation.compiler.simd import Lanes, Memory
from adambounds.simulation.plan import Plan

SQUARED, NORM, WEIGHTED_SQUARED, WEIGHTED_NORM, TOP, TOTALS = range(6)
"""The places in ``Totals`` of those that a kernel keeps, and their number."""


class Totals(NamedTuple):
    """For each run, over the steps so far."""

    squared_norms: np.ndarray  # the sum of |grad f(theta_t)|**2
    norms: np.ndarray
    weighted_squares: np.ndarray  # those two sums again, with each term times the factor of the schedule;
    weighted_norms: np.ndarray  # without a schedule they need not be kept
    max_value: np.ndarray  # the largest f, or NaN if any was
    is_sound: np.ndarray  # whether the optimiser's state is finite: once v overflows, a run stands still


def add_to_sums(plan: Plan, update: Playback, k: Lanes, totals: Memory, stride: int, norm: Lanes) -> None:
    """Trace the counting of |grad f| at the chunk's step k."""
    weighted = {SQUARED: norm}
    if plan.algorithm.schedule:
        weighted[WEIGHTED_SQUARED] = update.factor(k, norm.width) * norm
    for place, term in weighted.items():
        totals[stride * place] = fma(term, norm, totals[stride * place])
        totals[stride * (place + NORM)] += term


class Block(Protocol):
    """Some runs in progress. It must pickle without the problem, and ``advance`` should release the GIL."""

    @staticmethod
    def size(plan: Plan) -> int:
        """The number of runs that it advances best."""

    def __init__(self, plan: Plan, runs: range) -> None: ...

    def advance(self, plan: Plan, steps: int) -> None: ...

    @property
    def position(self) -> np.ndarray:
        """Of shape (runs, d), in the frame of the plan."""

    def totals(self, plan: Plan) -> Totals: ...
