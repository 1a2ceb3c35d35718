"""What a guarantee is about: which algorithms, which statistic of a run, and in which sense."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING, Any, ClassVar, Literal, NamedTuple

from adambounds.algorithms.base import Algorithm
from adambounds.arithmetic.exact import Exact
from adambounds.setting import Setting

if TYPE_CHECKING:
    from adambounds.theorems.result import Result

Criterion = Literal["probability", "expectation"]

OURS = "this project's result, not peer reviewed"


class Statistic(NamedTuple):
    """A number that each run has. A bound is on its ``power``, or on that power of its mean over runs."""

    name: str
    words: str
    formula: str
    measure: str
    """The attribute of ``Runs`` that holds it."""
    power: int = 1


MEAN_SQUARE = Statistic(
    "mean_square", "the mean squared gradient norm", "(1/T) sum_{t<T} |grad f(theta_t)|^2", "stationarity"
)
SQUARED_MEAN = Statistic(
    "squared_mean",
    "the square of the mean gradient norm",
    "(1/T) sum_{t<T} |grad f(theta_t)|",
    "mean_norm",
    2,
)


class Claim(NamedTuple):
    """Two bounds can be ranked only if their claims are equal."""

    statistic: Statistic
    criterion: Criterion

    def inequality(self, delta: Exact | str) -> str:
        """Such as "E (1/T) sum ... <= bound"."""
        left = self.statistic.formula
        if self.criterion == "expectation":
            left = f"E {left}"
        if self.statistic.power != 1:
            left = f"({left})^{self.statistic.power}"
        chance = f"with probability at least 1 - {delta}, " if self.criterion == "probability" else ""
        return f"{chance}{left} <= bound"

    def __str__(self) -> str:
        return f"{self.statistic.words}, in {self.criterion}"


class Hypothesis(NamedTuple):
    """The verdict on one of a theorem's hypotheses."""

    hypothesis: str
    status: Literal["holds", "fails", "undecided"]
    reason: str = ""

    @classmethod
    def that(cls, hypothesis: str, holds: object, otherwise: str) -> Hypothesis:
        return cls(hypothesis, "holds") if holds else cls(hypothesis, "fails", otherwise)


class Family(ABC):
    """The algorithms that a theorem is about, and how a setting and a request pick one of them."""

    name: ClassVar[str]
    description: ClassVar[str]
    stepsizes: ClassVar[tuple[str, ...]] = ("alpha",)
    """Among a result's values; "alpha" is the learning rate."""
    labels: ClassVar[Mapping[str, str]] = {"alpha": "lr"}
    """How those, and the names in ``settings``, are shown, if not as they are."""
    reads: ClassVar[tuple[str, ...]] = ()
    """Which of a setting's beta1, eps and v_init are its hyperparameters."""
    height_at: ClassVar[str] = "theta_t"
    """The points at which a result's height bounds f - f* + 1."""
    rescales: ClassVar[bool] = False
    """Whether a run on k f(s x) is a run on f, by the laws of ``problems.conversions.rescaled``."""

    @abstractmethod
    def hypotheses(self, algorithm: Algorithm, T: Exact) -> Iterator[Hypothesis]:
        """All hold if ``algorithm`` is in the family. For one of another class there is a single verdict."""

    @abstractmethod
    def question(self, algorithm: Any, setting: Setting) -> tuple[Setting, dict[str, Any]]:
        """The setting and the options of ``bound`` that ask about this member of the family."""

    @abstractmethod
    def member(self, setting: Setting, choices: Mapping[str, Any]) -> Algorithm:
        """The inverse of ``question``. ``choices`` holds lr, and whatever else a certificate chose."""

    def settings(self, result: Result) -> dict[str, str | None]:
        """The hyperparameters other than the stepsize, as exact text."""
        return {}

    def named(self, options: Mapping[str, Any]) -> tuple[str, str]:
        """The name and the description of the members that these options of ``bound`` ask about."""
        return self.name, self.description

    def ignores(self, parameter: str) -> bool:
        """Whether this parameter of a setting is a hyperparameter of other algorithms only."""
        return parameter in ("beta1", "eps", "v_init") and parameter not in self.reads


class Identity(NamedTuple):
    """Which theorem a result or a certificate comes from."""

    name: str
    title: str
    origin: str
    family: Family
    assumptions: str
