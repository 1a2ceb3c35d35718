"""What ``simulate`` asks of a problem, so that any kind can bring its own inner loop."""

from __future__ import annotations

from typing import Any, Protocol

import numpy as np

from adambounds.setting import Setting
from adambounds.simulation.adam import Adam


class Problem(Protocol):
    @property
    def d(self) -> int: ...

    @property
    def start_floats(self) -> np.ndarray: ...

    @property
    def has_heavy_tails(self) -> bool: ...

    @property
    def runner(self) -> str:
        """The ``Block`` class as "module:name". Problems sit below the simulator and cannot import it."""

    @property
    def knows_f_star(self) -> bool: ...

    @property
    def f_star(self) -> Any:
        """inf f, or a lower bound on it."""

    def setting(self, **parameters: Any) -> Setting:
        """The problem's constants, with T, delta, beta1, eps and v_init. An InputError if it has none."""

    def describe(self) -> dict[str, str]: ...


class Block(Protocol):
    """Some runs in progress. It must pickle, and ``advance`` should release the GIL."""

    @staticmethod
    def size(problem: Any) -> int:
        """The number of runs that it advances best."""

    def __init__(self, problem: Any, adam: Adam, seed: int, runs: range) -> None: ...

    def advance(self, steps: int) -> None: ...

    @property
    def position(self) -> np.ndarray:
        """Of shape (runs, d), in the frame of ``Adam``."""

    @property
    def squared_gradients(self) -> np.ndarray:
        """For each run, the sum of |grad f(theta_t)|**2 over the steps so far."""

    @property
    def max_value(self) -> np.ndarray:
        """For each run, the largest f(z_t) so far, or NaN if any was."""
