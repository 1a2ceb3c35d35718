"""The losses, one to a module, by the names that ``--model`` takes."""

from collections.abc import Callable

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
