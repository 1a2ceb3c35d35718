"""The losses, by the names that ``--model`` takes."""

from collections.abc import Callable

from adambounds.problems.models.loss import Loss
from adambounds.problems.models.losses.bounded import Huber, Logistic, Softmax
from adambounds.problems.models.losses.least_squares import LeastSquares
from adambounds.problems.models.losses.phase_retrieval import PhaseRetrieval
from adambounds.problems.models.losses.poisson import Exponential, Poisson

KINDS: dict[str, Callable[[], Loss]] = {
    "logistic": Logistic,
    "softmax": Softmax,
    "least_squares": LeastSquares,
    "huber": Huber,
    "poisson": Poisson,
    "exponential": Exponential,
    "phase_retrieval": PhaseRetrieval,
}
