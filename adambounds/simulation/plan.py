"""What to run: a problem, an optimiser and a horizon, and the one update that every engine applies."""

from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass
from fractions import Fraction
from typing import Generic, NamedTuple, TypeVar

import numpy as np

from adambounds.algorithms.adam import Adam
from adambounds.algorithms.base import Algorithm, Number, Numbers, State
from adambounds.arithmetic.backends import Backend, Value
from adambounds.arithmetic.exact import Exact, exact
from adambounds.caching import cached_property
from adambounds.errors import refuse
from adambounds.problems.backends import ARRAYS
from adambounds.problems.instance import Instance
from adambounds.problems.models.model import Model
from adambounds.problems.noise import Law, Query
from adambounds.simulation.compiler.recording import CHUNK, Recording
from adambounds.theory.algorithm import auxiliary

MAX_T = 10**12
TINY = 1e-9
"""Below this share of an iterate, float64 would round away much of each step."""

HYPERPARAMETERS = ("beta1", "eps", "v_init")
"""Those of Algorithm 1 that a ``Setting`` holds."""

Point = Sequence[Value]
"""A value for each of a term's coordinates."""

Problem = Instance | Model
P = TypeVar("P", bound=Problem)

_ONE = exact(1)
_forms: dict[Hashable, Recording] = {}  # of Algorithm 1, without momentum and with it


class Moved(NamedTuple):
    """One coordinate after a step. f is measured at ``z``, which is the position but for Algorithm 1."""

    position: Number
    z: Number
    state: State


@dataclass(frozen=True)
class Plan(Generic[P]):
    """Runs of T - 1 steps.

    An engine updates a position, with theta = origin + unit * position. Normally that is theta itself.
    When steps are too small for a float to feel, the position is *carried*: it is the distance from the
    start in units of alpha_bar = lr * sqrt(T), so that every step still counts in full.
    """

    problem: P
    algorithm: Algorithm
    T: int
    alpha_bar: Exact
    seed: int = 0
    reshuffle: bool = False
    is_carried: bool = False
    bits: int | None = None  # of a run in high precision
    nudge: Fraction = Fraction(0)  # lr is larger by this share, to see how a run amplifies errors

    def __post_init__(self) -> None:
        if float(self.alpha_bar) > 1e300:
            raise refuse("alpha_bar", self.alpha_bar, "must be at most 1e300 to be simulated")
        for name, value in (self.algorithm.numbers() | {"clip": self.algorithm.clip or _ONE}).items():
            if value and not 1e-300 <= abs(float(value)) <= 1e300:
                raise refuse(name, value, "must be between 1e-300 and 1e300 to be simulated")
            if float(value) == 1 and value < 1:
                raise refuse(name, value, "must be below 1 as a float to be simulated")
        if self.algorithm.schedule:
            self.algorithm.schedule.require_steps(self.T - 1)

    @cached_property
    def is_algorithm_1(self) -> bool:
        return isinstance(self.algorithm, Adam) and self.algorithm.is_algorithm_1(self.T)

    @property
    def looks_ahead(self) -> bool:
        """Algorithm 1's theorems are about f at the auxiliary point z of (2), which momentum moves."""
        return self.is_algorithm_1 and bool(self.numbers["beta1"])

    @cached_property
    def numbers(self) -> dict[str, Exact]:
        """Everything in ``update`` that may change without a new kernel."""
        algorithm = self.algorithm
        own = {"lr": algorithm.lr, "unit": _ONE, "T": exact(self.T), "clip": algorithm.clip or _ONE}
        if self.nudge:
            own["lr"] *= 1 + self.nudge
        if self.is_carried:
            own |= {"lr": own["lr"] / self.alpha_bar, "unit": self.alpha_bar}
        own["warmup"] = exact(algorithm.schedule.warmup) if algorithm.schedule else _ONE
        return algorithm.numbers() | {f"run.{name}": value for name, value in own.items()}

    @cached_property
    def floats(self) -> dict[str, float]:
        return {name: float(value) for name, value in self.numbers.items()}

    @cached_property
    def factors(self) -> np.ndarray:
        """A given schedule's for step t at place t, and then the zeros of a chunk that a kernel may read."""
        given = self.algorithm.schedule.factors if self.algorithm.schedule else ()
        return np.concatenate([[0], given, np.zeros(CHUNK)])

    @cached_property
    def arrays(self) -> tuple[np.ndarray, np.ndarray]:
        """The numbers and factors of a ``Playback``."""
        return np.array(list(self.floats.values())), self.factors

    def first_state(self, xp: Backend, h: Numbers) -> State:
        """In the order of the algorithm's ``state``."""
        state = self.algorithm.init(h)
        return {name: xp.number(0) + state[name] for name in self.algorithm.state}

    def frame(self, start: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The origin and the first position."""
        start = np.array(start, dtype=float)
        return (start, np.zeros_like(start)) if self.is_carried else (np.zeros_like(start), start)

    def theta(self, position: np.ndarray) -> np.ndarray:
        """The points at these positions, each of d numbers."""
        return self.problem.start_floats + self.floats["run.unit"] * position if self.is_carried else position

    @np.errstate(all="ignore")
    def value_at(self, position: np.ndarray) -> np.ndarray:
        """f at these positions, less its additive constant."""
        return self.problem.varying_part(self.theta(position))

    @np.errstate(all="ignore")
    def in_prefactors(self, change: np.ndarray) -> np.ndarray:
        """A change of position, in units of alpha_bar."""
        return change if self.is_carried else change / float(self.alpha_bar)

    @np.errstate(all="ignore")
    def needs_carrying(self) -> bool:
        """Judged by the first step from a gradient of 1."""
        h, one = self.floats, np.float64(1)
        direction, _ = self.algorithm.step(ARRAYS, h, self.first_state(ARRAYS, h), one, 0 * one, one)
        lr = float(self.algorithm.lr)
        return lr * min(1, abs(direction)) < TINY * np.abs(self.problem.start_floats).max() or lr < 1e-150

    def factor(self, xp: Backend, h: Numbers, t: Number) -> Number:
        """The schedule's, at step t."""
        schedule = self.algorithm.schedule
        if schedule is None:
            return xp.number(1)
        if schedule.kind == "given":
            return h["run.factor"]
        return schedule.factor(xp, t, h["run.T"], h["run.warmup"])

    @cached_property
    def mean_factor(self) -> float:
        """Over t = 1 to T. Given factors that end with the last step are followed by 0."""
        if self.algorithm.schedule is None:
            return 1.0
        if self.algorithm.schedule.kind == "given":
            return self.factors[: self.T + 1].sum() / self.T
        stretches = (np.arange(t, min(t + 2**16, self.T + 1)) for t in range(1, self.T + 1, 2**16))
        return sum(self.factor(ARRAYS, self.floats, times).sum() for times in stretches) / self.T

    def update(self, xp: Backend, h: Numbers, t: Number, before: Moved, theta: Number, g: Number) -> Moved:
        """Step t of one coordinate. ``h`` holds ``numbers`` and, for a given schedule, "run.factor"."""
        lr = h["run.lr"] * self.factor(xp, h, t) if self.algorithm.schedule else h["run.lr"]
        direction, state = self.algorithm.step(xp, h, before.state, g, theta, t)
        position = before.position - lr * direction
        z = auxiliary(position, lr * direction, h["beta1"]) if self.looks_ahead else position
        return Moved(position, z, {name: state[name] for name in self.algorithm.state})

    @property
    def kind(self) -> Hashable:
        """All that a kernel's code depends on, apart from the problem."""
        return self.recording, self.is_carried, self.algorithm.clip is None, self.looks_ahead

    @cached_property
    def recording(self) -> Recording:
        """Algorithm 1 has only two forms, so a short simulation need not record it again."""
        if not self.is_algorithm_1:
            return self._record()
        form = type(self.algorithm), self.looks_ahead
        return _forms.get(form) or _forms.setdefault(form, self._record())

    def _record(self) -> Recording:
        def update(xp: Backend, h: Numbers, t: Number, inputs: Sequence[Number]) -> list[Number]:
            position, theta, g, *state = inputs
            before = Moved(position, position, dict(zip(self.algorithm.state, state, strict=True)))
            after = self.update(xp, h, t, before, theta, g)
            return [after.position, after.z, self.factor(xp, h, t), *after.state.values()]

        return Recording.of(update, list(self.numbers), 3 + len(self.algorithm.state))


def query(
    xp: Backend, noise: Iterable[tuple[Law, Point, Point, Point]], gradient: Point, t: Value
) -> tuple[Point, list[Point]]:
    """The stochastic gradient and each law's next memory, from each law, its numbers, variates and memory."""
    g = gradient
    after: list[Point] = []
    for law, numbers, variates, memory in noise:
        answers = [
            law.noise(xp, numbers, variate, Query(slope, t, remembered))
            for variate, slope, remembered in zip(variates, gradient, memory, strict=True)
        ]
        g = [so_far + added for so_far, (added, _) in zip(g, answers, strict=True)]
        after.append([remembered for _, remembered in answers])
    return g, after


def norm(xp: Backend, point: Point) -> Value:
    return xp.abs(point[0]) if len(point) == 1 else xp.sqrt(squared_norm(point))


def squared_norm(point: Point) -> Value:
    return sum((x * x for x in point[1:]), point[0] * point[0])


def clipping_factor(xp: Backend, clip: Number, norm: Number) -> Number:
    """As in torch's ``clip_grad_norm_``. If the norm overflows it is NaN, or the run would stand still."""
    return xp.minimum(xp.number(1), clip / (norm + xp.number(1e-6))) + 0 * norm
