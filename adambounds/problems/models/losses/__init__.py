"""The losses, one to a module, by the names that ``--model`` takes."""

from collections.abc import Callable
from types import SimpleNamespace

from adambounds.problems.models.loss import FLOATS as FLOATS
from adambounds.problems.models.loss import Loss
from adambounds.problems.models.losses.exponential import Exponential
from adambounds.problems.models.losses.huber import Huber
from adambounds.problems.models.losses.least_squares import LeastSquares
from adambounds.problems.models.losses.logistic import Logistic
from adambounds.problems.models.losses.phase_retrieval import PhaseRetrieval
from adambounds.problems.models.losses.poisson import Poisson
from adambounds.problems.models.losses.softmax import Softmax

KINDS: dict[str, Callable[[], Loss]] = {
    "logistic": Logistic,
    "softmax": Softmax,
    "least_squares": LeastSquares,
    "huber": Huber,
    "poisson": Poisson,
    "exponential": Exponential,
    "phase_retrieval": PhaseRetrieval,
}

LOSSES = {  # the form that the minibatch kernel still reads
    kind: SimpleNamespace(
        value=lambda xp, z, y, make=make: make().value(xp, [z], y),
        slope=lambda xp, z, y, make=make: make().slope(xp, [z], y)[0],
    )
    for kind, make in KINDS.items()
    if kind not in ("softmax", "huber")
}
