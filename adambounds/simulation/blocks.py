"""What the workers ask of an engine."""

from typing import Protocol

import numpy as np

from adambounds.simulation.compiler.elementary import fma
from adambounds.simulation.compiler.recording import Playback
from adambounds.simulation.compiler.simd import Lanes, Memory
from adambounds.simulation.plan import Plan

SQUARED, NORM, WEIGHTED_SQUARED, WEIGHTED_NORM, TOP, TOTALS = range(6)
"""A run's totals: the sums of |grad f|^2 and |grad f|; those with each term times the factor of the schedule,
if there is one; and the largest f. Last comes their number."""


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

    def totals(self, plan: Plan) -> np.ndarray:
        """Of shape (TOTALS, runs). The largest f is NaN if the state overflowed, which can stop a run."""
