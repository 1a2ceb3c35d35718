"""What an optimiser must provide for the theorems and the simulator, and the checks that all share."""

from collections.abc import Mapping
from typing import Any, Protocol, runtime_checkable

from adambounds.algorithms.schedules import Schedule
from adambounds.arithmetic.backends import Backend
from adambounds.arithmetic.exact import Exact, Numeral, exact
from adambounds.arithmetic.reading import positive
from adambounds.errors import refuse

Number = Any
"""A traced vector, a numpy array, a high-precision number or a sympy expression."""

Numbers = Mapping[str, Number]
State = dict[str, Number]


@runtime_checkable
class Algorithm(Protocol):
    """A frozen, hashable optimiser that treats each coordinate alike.

    At step t = 1, 2, ... the simulator draws a gradient, clips its norm to ``clip``, asks ``step`` for
    a direction u, and sets theta to theta - lr * factor(t) * u, with the factor of ``schedule``.
    """

    @property
    def name(self) -> str: ...

    @property
    def lr(self) -> Exact: ...

    @property
    def clip(self) -> Exact | None: ...

    @property
    def schedule(self) -> Schedule | None: ...

    @property
    def state(self) -> tuple[str, ...]:
        """The names of what it remembers for each coordinate."""

    def numbers(self) -> dict[str, Exact]:
        """The hyperparameters that ``init`` and ``step`` receive as ``h``, in the engine's arithmetic."""

    def init(self, h: Numbers) -> State:
        """The state before the first step."""

    def step(
        self, xp: Backend, h: Numbers, state: State, g: Number, theta: Number, t: Number
    ) -> tuple[Number, State]:
        """The direction and the next state of one coordinate, whose stochastic gradient is ``g``."""

    def as_dict(self) -> dict[str, Any]:
        """Its name and its hyperparameters, for JSON."""


def read_decay(value: Numeral, name: str) -> Exact:
    """Read the factor of a moving average."""
    number = exact(value, name)
    if number.top < 0 or number >= 1:
        raise refuse(name, value, "must be at least 0 and below 1")
    return number


def read_flag(value: object, name: str) -> bool:
    if not isinstance(value, bool):
        raise refuse(name, value, "must be True or False")
    return value


def read_clip(value: Numeral | None) -> Exact | None:
    return None if value is None else positive(value, "clip")


def in_use(algorithm: Algorithm) -> dict[str, object]:
    """The hyperparameters, but for those that are off. A beta1 of 0 stays, as it is no default."""
    settings = algorithm.as_dict() | {"schedule": algorithm.schedule}
    del settings["name"]
    return {name: x for name, x in settings.items() if name == "beta1" or x not in (None, False, "0")}


def plain(value: object) -> Any:
    """A hyperparameter as JSON holds it: numbers are text, so that they stay exact."""
    if isinstance(value, Schedule) and value.factors:
        return list(value.factors)
    return str(value) if isinstance(value, Exact | Schedule) else value
