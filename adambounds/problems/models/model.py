"""Linear models trained on minibatches, with constants proved from their data."""

import dataclasses
from collections.abc import Iterator, Mapping
from typing import Any, Self, TypedDict, Unpack

import numpy as np
from flint import arb
from numpy.typing import ArrayLike

from adambounds.arithmetic.balls import precision
from adambounds.arithmetic.exact import Numeral, exact
from adambounds.arithmetic.reading import integer
from adambounds.caching import cached_property
from adambounds.errors import InputError, refuse, unknown
from adambounds.problems.backends import ARRAYS
from adambounds.problems.conversions import BITS
from adambounds.problems.descriptions import Constants, Parameters, refuse_changes
from adambounds.problems.models.design import Design, Rows, read_design, squared_lengths
from adambounds.problems.models.enclosure import Floats
from adambounds.problems.models.loss import Loss, Scaled, Training
from adambounds.problems.models.losses import KINDS, Huber, Softmax
from adambounds.problems.models.reading import MAX_CLASSES, Targets, read_flag, read_moderate, read_start
from adambounds.setting import Setting

MAX_BATCH = 10**6
MAX_PARAMETERS = 10**8
_SHOWN_COORDINATES = 1000


class Options(TypedDict, total=False):
    """The keywords that every model takes, beside ``batch``."""

    l2: Numeral  # adds l2 |theta|²/2 to the objective, the intercept included; default 0
    start: ArrayLike | None  # theta_1; default 0, or the spectral estimate for phase retrieval
    replace: bool  # whether a row may occur twice in one batch; default True
    intercept: bool  # append a column of ones; default False
    standardise: bool  # give each column mean 0 and variance 1; default False
    scale: Numeral  # multiplies the loss, and not the ridge term; default 1


@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class Model:
    """f(theta) = mean loss(x·theta, y) + l2 |theta|²/2, with a fresh random batch at every step.

    Reshuffling once an epoch is not covered. The model refers to the array that it was given, without a
    copy, and refuses to go on once that array has been changed.
    """

    loss: Loss
    design: Design
    targets: Targets
    batch: int
    replace: bool
    l2: float
    start: Floats
    constants: Constants

    knows_f_star = True
    has_heavy_tails = False
    constant = 0  # the part of f that ``varying_part`` leaves out

    @property
    def n(self) -> int:
        return self.design.n

    @property
    def d(self) -> int:
        return len(self.start)

    @property
    def outputs(self) -> int:
        """The predictions for each row: one, or one for each class."""
        return self.targets.outputs

    @property
    def X(self) -> Rows:
        """The rows that the constants are proved for: standardised and with the intercept, if asked."""
        return self.design.matrix

    @property
    def y(self) -> Floats:
        return self.targets.values

    @cached_property
    def coordinates(self) -> np.ndarray:
        """Output k predicts ``X @ theta[coordinates[k]]``. The order is that of a torch.nn.Linear."""
        return self.design.coordinates(self.outputs)

    @cached_property
    def offset(self) -> float:
        """The part of f that ``loss.value`` leaves out."""
        return float(self.loss.offset(ARRAYS, self.y).mean())

    @property
    def start_floats(self) -> Floats:
        return self.start

    def settings(self, **parameters: Numeral | None) -> Iterator[Setting]:
        """Every proved description, with the given T, delta, beta1, eps and v_init."""
        return self.constants.settings(self._facts(parameters), parameters)

    def setting(self, **parameters: Numeral | None) -> Setting:
        """The most useful proved description, with the given T, delta, beta1, eps and v_init.

        Unless it is given, v_init is chosen on the scale of the gradients.
        """
        return self.constants.setting(self._facts(parameters), parameters)

    def _facts(self, parameters: Parameters) -> dict[str, Any]:
        """What a setting records of the model. The user's ``parameters`` must not contradict it."""
        self.design.require_unchanged()
        advice = "give the model itself a start or an l2, as model.changed does"
        refuse_changes(parameters, advice, d=self.d, ridge=self.l2)
        return {"source": "proved", "start": self.start if self.start.any() else 0, "ridge": exact(self.l2)}

    def changed(self, **changes: Any) -> Self:
        """The model of the same data with another ``l2``, ``start``, ``batch`` or ``replace``."""
        options = {"l2": self.l2, "start": self.start, "batch": self.batch, "replace": self.replace}
        if others := changes.keys() - options.keys():
            raise unknown("keyword", min(others), options)
        self.design.require_unchanged()  # parts of the design are remembered from the old values
        return dataclasses.replace(self, **_proved(self.loss, self.design, self.targets, options | changes))

    def value(self, theta: ArrayLike) -> Floats:
        """f at a point, or at each row of an array of points, in floats."""
        theta = self._points(theta)
        losses = self.loss.value(ARRAYS, self.predictions(theta, self.X), self.y)
        return losses.mean(axis=-1) + self.offset + self.l2 / 2 * np.vecdot(theta, theta)

    varying_part = value

    def gradient(self, theta: ArrayLike, rows: Any = None) -> Floats:
        """The gradient of f, or the stochastic gradient of a batch of ``rows``."""
        theta = self._points(theta)
        X, y = (self.X, self.y) if rows is None else (self.X[rows], self.y[rows])
        gradient = self.l2 * theta
        slopes = self.loss.slope(ARRAYS, self.predictions(theta, X), y)
        for own, slope in zip(self.coordinates, slopes, strict=True):
            gradient[..., own] += slope @ X / len(y)
        return gradient

    def variance(self, theta: ArrayLike) -> Floats:
        """E|g - grad f|² over all batches."""
        slopes = self.loss.slope(ARRAYS, self.predictions(self._points(theta), self.X), self.y)
        lengths, means = squared_lengths(self.X), (slope @ self.X / self.n for slope in slopes)
        spread = sum(slope**2 @ lengths for slope in slopes) / self.n - sum(np.vecdot(m, m) for m in means)
        return float(self.training.w) * np.maximum(spread, 0)

    def _points(self, theta: ArrayLike) -> Floats:
        points = np.asarray(theta, dtype=float)
        if points.shape[-1:] != (self.d,):
            raise refuse("theta.shape", points.shape, f"must end in d = {self.d}")
        return points

    def predictions(self, theta: Floats, X: Rows) -> list[Floats]:
        """For each output, those of the rows ``X``."""
        return [theta[..., own] @ X.T for own in self.coordinates]

    @property
    def training(self) -> Training:
        return Training(self.design, self.targets, self.start, arb(self.l2), self.batch, self.replace)

    @cached_property
    def f_star(self) -> float:
        """An estimate: the least value that a local search finds. No proved constant depends on it."""
        from scipy.optimize import minimize

        options = {"ftol": 1e-15, "gtol": 1e-10, "maxiter": 2000}
        with np.errstate(all="ignore"):
            found = minimize(self.value, self.start, jac=self.gradient, method="L-BFGS-B", options=options)
            return float(np.fmin(found.fun, self.value(self.start)))

    def describe(self) -> dict[str, str]:
        data = [f"{self.n} rows", f"{self.design.features} features"]
        if self.design.centre is not None:
            data.append("standardised")
        if self.design.intercept:
            data.append("intercept added")
        start = list(map(repr, self.start[:_SHOWN_COORDINATES].tolist()))
        if self.d > _SHOWN_COORDINATES:
            start.append("...")
        drawn = f"drawn afresh at every step, {'with' if self.replace else 'without'} replacement"
        return {
            "model": self.loss.title + (f", with {self.targets.coding}" if self.targets.coding else ""),
            "data": ", ".join(data),
            "batch": f"{self.batch} rows, {drawn}",
            "l2": str(exact(self.l2)),
            "start": ", ".join(start) if self.start.any() else "0",
        }

    def __repr__(self) -> str:
        return f"<{self.loss.title}: {self.n} rows, d={self.d}, batch={self.batch}, l2={self.l2}>"


def logistic(X: ArrayLike, y: ArrayLike, *, batch: Numeral, **options: Unpack[Options]) -> Model:
    """The loss log(1 + exp(-y x·theta)), for any two labels, such as 0/1, -1/1 or no/yes.

    >>> logistic([[1, 2], [3, -1], [0, 1]], ["yes", "no", "yes"], batch=2).setting(T="1e6")
    Setting(L0='0.426503', Lp='0.426503', p='0', A='0', B='1', ...)
    """
    return build("logistic", X, y, batch=batch, **options)


def softmax(
    X: ArrayLike, y: ArrayLike, *, batch: Numeral, classes: Numeral | None = None, **options: Unpack[Options]
) -> Model:
    """The cross-entropy of one linear score for each class, as torch's CrossEntropyLoss.

    The classes are the labels that occur, in order; or 0, 1, ... if their number is given as ``classes``.

    >>> softmax([[1, 2], [3, -1], [0, 1]], ["cat", "dog", "eel"], batch=2, intercept=True).d
    9
    """
    count = None if classes is None else integer(classes, "classes", 2, MAX_CLASSES)
    return build(Softmax(count), X, y, batch=batch, **options)


def least_squares(X: ArrayLike, y: ArrayLike, *, batch: Numeral, **options: Unpack[Options]) -> Model:
    """The loss (x·theta - y)²/2."""
    return build("least_squares", X, y, batch=batch, **options)


def huber(
    X: ArrayLike, y: ArrayLike, *, batch: Numeral, threshold: Numeral = 1, **options: Unpack[Options]
) -> Model:
    """The loss r²/2 for r = |x·theta - y| up to t = ``threshold``, and t (r - t/2) beyond it."""
    return build(Huber(read_moderate(threshold, "threshold")), X, y, batch=batch, **options)


def poisson(X: ArrayLike, y: ArrayLike, *, batch: Numeral, **options: Unpack[Options]) -> Model:
    """The loss exp(x·theta) - y x·theta, for y >= 0. An intercept is enough for the proof to apply."""
    return build("poisson", X, y, batch=batch, **options)


def exponential_loss(X: ArrayLike, y: ArrayLike, *, batch: Numeral, **options: Unpack[Options]) -> Model:
    """The loss exp(-y x·theta), for two separable classes."""
    return build("exponential", X, y, batch=batch, **options)


def phase_retrieval(X: ArrayLike, y: ArrayLike, *, batch: Numeral, **options: Unpack[Options]) -> Model:
    """The loss ((x·theta)² - y)²/4, for y >= 0 and linearly independent columns."""
    return build("phase_retrieval", X, y, batch=batch, **options)


def build(loss: Loss | str, X: Any, y: Any, *, batch: Numeral, **options: Unpack[Options]) -> Model:
    """The model with that loss, or with the one of that name in ``KINDS``."""
    if others := options.keys() - Options.__annotations__.keys():
        raise unknown("keyword", min(others), ["batch", *Options.__annotations__])
    loss = KINDS[loss]() if isinstance(loss, str) else loss
    if (scale := read_moderate(options.get("scale", 1), "scale")) != 1:
        loss = Scaled(loss, scale)
    if hasattr(X, "loc") and hasattr(y, "loc") and len(X) == len(y) and not X.index.equals(y.index):
        raise InputError(
            "X and y have different indexes: align them, or pass arrays to pair rows by position"
        )
    flags = {name: read_flag(options.get(name, False), name) for name in ("intercept", "standardise")}
    design = read_design(X, **flags)
    targets = loss.targets(y, design.n)
    targets.values.flags.writeable = False
    return Model(loss, design, targets, **_proved(loss, design, targets, {**options, "batch": batch}))


def _proved(loss: Loss, design: Design, targets: Targets, options: Mapping[str, Any]) -> dict[str, Any]:
    """The other fields of a model."""
    replace, start = read_flag(options.get("replace", True), "replace"), options.get("start")
    l2 = read_moderate(options.get("l2", 0), "l2", or_zero=True)
    batch = integer(options["batch"], "batch", 1, MAX_BATCH if replace else design.n)
    if (d := design.width * targets.outputs) > MAX_PARAMETERS:
        raise refuse("d", d, f"the model must have at most {exact(MAX_PARAMETERS)} parameters")
    with np.errstate(all="ignore"), precision(BITS):
        start = loss.default_start(design, targets) if start is None else read_start(start, d)
        constants = loss.prove(Training(design, targets, start, arb(l2), batch, replace))
    start.flags.writeable = False
    return {"batch": batch, "replace": replace, "l2": l2, "start": start, "constants": constants}
