"""Linear models trained on minibatches, with constants proved from their data."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any, TypedDict, Unpack

import numpy as np
from flint import arb
from numpy.typing import ArrayLike

from adambounds.arithmetic.balls import precision
from adambounds.arithmetic.exact import Numeral, exact, integer
from adambounds.errors import InputError, refuse, unknown
from adambounds.problems.conversions import BITS
from adambounds.problems.descriptions import Constants
from adambounds.problems.models.design import Design, read_design, read_labels, read_targets
from adambounds.problems.models.enclosure import LARGEST, Floats
from adambounds.problems.models.losses import FLOATS, LOSSES, Loss
from adambounds.problems.models.proofs import PROOFS, Inputs
from adambounds.setting import Setting

CLASSIFIERS = ("logistic", "exponential")
MAX_BATCH = 10**6


class Options(TypedDict, total=False):
    """The keywords that every model takes, beside ``batch``."""

    l2: Numeral  # adds l2 |theta|²/2 to the objective, the intercept included; default 0
    start: ArrayLike | None  # theta_1; default 0, or the spectral estimate for phase retrieval
    replace: bool  # whether a row may occur twice in one batch; default True
    intercept: bool  # append a column of ones; default False
    standardise: bool  # give each column mean 0 and variance 1; default False


@dataclass(frozen=True, eq=False, repr=False)
class Model:
    """f(theta) = mean loss(x·theta, y) + l2 |theta|²/2, with a fresh random batch at every step.

    Reshuffling once an epoch is not covered. The model refers to the array that it was given, without a
    copy, so do not change that array.
    """

    kind: str
    design: Design
    y: Floats
    batch: int
    replace: bool
    l2: float
    start: Floats
    constants: Constants
    positive: str | None  # the class that is read as 1

    runner = "adambounds.simulation.minibatch:MinibatchBlock"
    knows_f_star = True
    has_heavy_tails = False

    @property
    def d(self) -> int:
        return self.design.d

    @property
    def X(self) -> Floats:
        """The rows that the constants are proved for: standardised and with the intercept, if asked."""
        return self.design.matrix

    @property
    def loss(self) -> Loss:
        return LOSSES[self.kind]

    @property
    def start_floats(self) -> Floats:
        return self.start

    def settings(self, **parameters: Numeral | None) -> Iterator[Setting]:
        """Every proved description, with the given T, delta, beta1, eps and v_init."""
        for constants in self.constants.descriptions():
            yield Setting(**constants, source="proved").replace(**parameters)

    def setting(self, **parameters: Numeral | None) -> Setting:
        """The proved description that suits the sharp bound best, with T, delta, beta1, eps and v_init."""
        return self.constants.setting("proved", parameters)

    def value(self, theta: ArrayLike) -> Floats:
        """f at a point, or at each row of an array of points, in floats."""
        theta = np.asarray(theta, dtype=float)
        losses = self.loss.total(FLOATS, theta @ self.X.T, self.y)
        return losses.mean(axis=-1) + self.l2 / 2 * np.vecdot(theta, theta)

    def gradient(self, theta: ArrayLike, rows: Any = slice(None)) -> Floats:
        """The gradient of f, or the stochastic gradient of a batch of ``rows``."""
        theta, X = np.asarray(theta, dtype=float), self.X[rows]
        return self.loss.slope(FLOATS, theta @ X.T, self.y[rows]) @ X / len(X) + self.l2 * theta

    def variance(self, theta: ArrayLike) -> Floats:
        """E|g - grad f|² over all batches."""
        slopes = self.loss.slope(FLOATS, np.asarray(theta, dtype=float) @ self.X.T, self.y)
        n, mean = self.design.n, slopes @ self.X / self.design.n
        top, bottom = _variance_share(n, self.batch, self.replace)
        spread = slopes**2 @ np.vecdot(self.X, self.X) / n - np.vecdot(mean, mean)
        return top / bottom * np.maximum(spread, 0)

    @cached_property
    def f_star(self) -> float:
        """An estimate: the least value that a local search finds. No proved constant depends on it."""
        from scipy.optimize import minimize

        options = {"ftol": 1e-15, "gtol": 1e-10, "maxiter": 2000}
        with np.errstate(all="ignore"):
            found = minimize(self.value, self.start, jac=self.gradient, method="L-BFGS-B", options=options)
            return float(np.fmin(found.fun, self.value(self.start)))

    def describe(self) -> dict[str, str]:
        taken = {"standardised": self.design.centre is not None, "intercept added": self.design.intercept}
        steps = [step for step, is_taken in taken.items() if is_taken]
        drawn = f"drawn afresh at every step, {'with' if self.replace else 'without'} replacement"
        return {
            "model": self.loss.title + (f", with the class {self.positive} as 1" if self.positive else ""),
            "data": ", ".join([f"{self.design.n} rows", f"{self.design.values.shape[1]} features", *steps]),
            "batch": f"{self.batch} rows, {drawn}",
            "l2": str(exact(self.l2)),
            "start": ", ".join(map(repr, self.start.tolist())) if self.start.any() else "0",
        }

    def __repr__(self) -> str:
        return f"<{self.loss.title}: {self.design.n} rows, d={self.d}, batch={self.batch}, l2={self.l2}>"


def logistic(X: ArrayLike, y: ArrayLike, *, batch: Numeral, **options: Unpack[Options]) -> Model:
    """The loss log(1 + exp(-y x·theta)), for any two labels, such as 0/1, -1/1 or no/yes.

    >>> logistic([[1, 2], [3, -1], [0, 1]], ["yes", "no", "yes"], batch=2).setting(T="1e6")
    Setting(L0='0.426503', Lp='0.426503', p='0', A='0', B='1', C='2.66667', ...)
    """
    return build("logistic", X, y, batch=batch, **options)


def least_squares(X: ArrayLike, y: ArrayLike, *, batch: Numeral, **options: Unpack[Options]) -> Model:
    """The loss (x·theta - y)²/2."""
    return build("least_squares", X, y, batch=batch, **options)


def poisson(X: ArrayLike, y: ArrayLike, *, batch: Numeral, **options: Unpack[Options]) -> Model:
    """The loss exp(x·theta) - y x·theta, for y >= 0. An intercept is enough for the proof to apply."""
    return build("poisson", X, y, batch=batch, **options)


def exponential_loss(X: ArrayLike, y: ArrayLike, *, batch: Numeral, **options: Unpack[Options]) -> Model:
    """The loss exp(-y x·theta), for two separable classes."""
    return build("exponential", X, y, batch=batch, **options)


def phase_retrieval(X: ArrayLike, y: ArrayLike, *, batch: Numeral, **options: Unpack[Options]) -> Model:
    """The loss ((x·theta)² - y)²/4, for y >= 0 and linearly independent columns."""
    return build("phase_retrieval", X, y, batch=batch, **options)


def build(
    kind: str,
    X: ArrayLike,
    y: ArrayLike,
    *,
    batch: Numeral,
    l2: Numeral = 0,
    start: ArrayLike | None = None,
    replace: bool = True,
    intercept: bool = False,
    standardise: bool = False,
    **others: object,
) -> Model:
    """The model named ``kind``, one of ``LOSSES``."""
    for name in others:
        raise unknown("keyword", name, ["batch", *Options.__annotations__])
    for name, flag in {"replace": replace, "intercept": intercept, "standardise": standardise}.items():
        if not isinstance(flag, int | np.bool_):
            raise refuse(name, flag, "must be True or False")
    if (ridge := exact(l2, "l2")) and not 1 / LARGEST <= ridge <= LARGEST:
        raise refuse("l2", l2, f"must be 0, or from {1 / LARGEST:g} to {LARGEST:g}")
    if hasattr(X, "loc") and hasattr(y, "loc") and len(X) == len(y) and not X.index.equals(y.index):  # type: ignore
        raise InputError(
            "X and y have different indexes: align them, or pass arrays to pair rows by position"
        )
    design = read_design(X, intercept=intercept, standardise=standardise)
    size = integer(batch, "batch", 1, MAX_BATCH if replace else design.n)
    if kind in CLASSIFIERS:
        targets, positive = read_labels(y, design.n)
    else:
        targets, positive = read_targets(y, design.n, nonnegative=kind != "least_squares"), None
    with np.errstate(all="ignore"), precision(BITS):
        first = _read_start(start, design, targets, kind)
        top, bottom = _variance_share(design.n, size, replace)
        constants = PROOFS[kind](Inputs(design, targets, first, float(ridge), arb(top) / bottom))
    targets.flags.writeable = first.flags.writeable = False
    return Model(kind, design, targets, size, bool(replace), float(ridge), first, constants, positive)


def _variance_share(n: int, batch: int, replace: bool) -> tuple[int, int]:
    """The variance of a batch's mean over that of one row, as a fraction."""
    return (1, batch) if replace else (n - batch, batch * max(n - 1, 1))


def _read_start(start: Any, design: Design, y: Floats, kind: str) -> Floats:
    if start is None:
        return _spectral_start(design, y) if kind == "phase_retrieval" else np.zeros(design.d)
    try:
        given = start.detach().cpu().numpy() if hasattr(start, "detach") else start
        point = np.broadcast_to(np.array(given, dtype=float).reshape(-1), design.d).copy()
    except (TypeError, ValueError, OverflowError):
        raise refuse("start", start, f"must be one number or d = {design.d} of them") from None
    if not (abs(point) <= LARGEST).all():
        raise refuse("start", start, f"must be finite and at most {LARGEST:g} in size")
    return point


def _spectral_start(design: Design, y: Floats) -> Floats:
    """The leading eigenvector of mean y x xᵀ, scaled to fit y, in six digits. A run from 0 never moves."""
    rows, y = design.rows(design.sample()), y[design.sample()]
    if not (abs(rows) <= LARGEST).all():
        return np.zeros(design.d)  # the survey will name the cell
    direction = np.linalg.eigh((rows.T * y) @ rows)[1][:, -1]
    direction *= np.sign(direction[np.argmax(abs(direction))])
    squares = (rows @ direction) ** 2
    point = direction * np.sqrt(np.nan_to_num(squares @ y / (squares @ squares), posinf=0))
    return np.array([float(f"{x:.6g}") for x in np.clip(point, -LARGEST, LARGEST)])
