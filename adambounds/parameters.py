"""The parameters that the theorems read: exact, and inside their ranges."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

from flint import arb

from adambounds.arithmetic.balls import precision, rising_precisions, uncertifiable
from adambounds.arithmetic.exact import Exact, Numeral, exact
from adambounds.errors import InputError, refuse, unknown

Guesses = Sequence[Callable[[Mapping[str, Exact]], Exact | None]]
"""Ways to guess the default grad_norm, at Arb's current precision."""


class Parameter(NamedTuple):
    meaning: str
    condition: str
    holds: Callable[[Exact], bool]
    default: str | None = None


_POSITIVE = "above 0", lambda x: x.top > 0
_NONNEGATIVE = "at least 0", lambda x: x.top >= 0

PARAMETERS = {
    "L0": Parameter("the constant part of the curvature bound", *_POSITIVE),
    "Lp": Parameter(
        "the curvature bound's coefficient of |grad f|^p",
        "above 0; for an L-smooth function give L alone, which stands for L0 = Lp = L/2 and p = 0",
        lambda x: x.top > 0,
    ),
    "p": Parameter(
        "the curvature bound's exponent", "at least 0 and below 2", lambda x: x.top >= 0 and x < 2
    ),
    "A": Parameter("the second moment's coefficient of (f - f*)^rho1", *_NONNEGATIVE, "0"),
    "B": Parameter("the second moment's coefficient of |grad f|^rho2", *_NONNEGATIVE, "1"),
    "C": Parameter("the constant part of the second moment; the variance, if B = 1", *_NONNEGATIVE),
    "rho1": Parameter("the second moment's exponent of f - f*", *_NONNEGATIVE, "1"),
    "rho2": Parameter("the second moment's exponent of |grad f|", *_NONNEGATIVE, "2"),
    "gap": Parameter("the initial f - f*, or an upper bound on it", *_NONNEGATIVE),
    "grad_norm": Parameter("the initial |grad f|; by default the largest that gap allows", *_NONNEGATIVE),
    "d": Parameter("the dimension", "a whole number, at least 1", lambda x: x.is_integer() and x.top > 0),
    "beta1": Parameter("the momentum", "at least 0 and below 1", lambda x: x.top >= 0 and x < 1, "0.9"),
    "eps": Parameter("the offset outside the square root", *_POSITIVE, "1e-8"),
    "v_init": Parameter("the second-moment estimate's starting value", *_POSITIVE, "1"),
    "T": Parameter("the horizon", "a whole number, at least 10", lambda x: x.is_integer() and x >= 10),
    "delta": Parameter("the failure probability", "between 0 and 1", lambda x: x.top > 0 and x < 1, "0.05"),
    "C_coord": Parameter("a bound on the noise's variance in each coordinate", *_NONNEGATIVE),
    "C4": Parameter("a bound on the noise's fourth moments, summed over the coordinates", *_NONNEGATIVE),
    "G_coord": Parameter("a bound on each coordinate of the gradient, apart from G_slope", *_NONNEGATIVE),
    "G_sample": Parameter("the same for every sampled gradient", *_NONNEGATIVE),
    "G_slope": Parameter("what those two grow by as a coordinate moves 1 from its start", *_NONNEGATIVE),
    "ridge": Parameter("the l2 whose penalty l2 |theta|^2/2 the constants include", *_NONNEGATIVE),
}
REQUIRED = ("L0", "Lp", "p", "C", "gap", "d")
CURVATURE = ("L0", "Lp", "p", "gap")
"""Those that the default grad_norm depends on."""
_OF_THE_OPTIMISER = ("lr", "alpha_bar", "beta2", "betas", "schedule", "weight_decay", "momentum")


def read_parameter(name: str, value: Numeral) -> Exact:
    """One parameter, exact and inside its range."""
    if (parameter := PARAMETERS.get(name)) is None:
        if name in _OF_THE_OPTIMISER:
            raise refuse(name, value, "is not part of a setting: give it as a flag or keyword")
        raise unknown("parameter", name, PARAMETERS)
    if not parameter.holds(number := exact(value, name)):
        raise refuse(name, value, f"must be {parameter.condition}")
    return number


def read_parameters(given: Mapping[str, Any]) -> dict[str, Exact]:
    """The given parameters and the defaults of the others. None counts as not given."""
    values = _DEFAULTS.copy()
    for name, value in given.items():
        last, number = _last_read.get(name, _NEVER)
        if value is not last:
            if value is None and name in PARAMETERS:
                continue
            number = read_parameter(name, value)
            if type(value) in _IMMUTABLE:
                _last_read[name] = value, number
        values[name] = number
    return values


_IMMUTABLE = frozenset({str, float, int, Exact})
_NEVER: tuple[object, Any] = object(), None
_last_read: dict[str, tuple[object, Exact]] = {}  # from call to call, most values stay
_DEFAULTS = {name: exact(spec.default) for name, spec in PARAMETERS.items() if spec.default}


def require(names: tuple[str, ...], given: Mapping[str, Any]) -> None:
    if missing := [name for name in names if name not in given]:
        listed = "; ".join(f"{name} ({PARAMETERS[name].meaning.split(';')[0]})" for name in missing)
        raise InputError(f"required but not given: {listed}")


class Parameters(dict[str, Exact]):
    """A complete, valid set. A missing ``grad_norm`` is the first guess that is proved large enough."""

    def __init__(self, given: Mapping[str, Any], guesses: Guesses) -> None:
        self.update(read_parameters(given))
        require(REQUIRED, self)
        if "grad_norm" not in self:
            self["grad_norm"] = proved_grad_norm(self, guesses)


def enclose(values: Mapping[str, Exact], others: Mapping[str, Exact] | None = None) -> dict[str, arb]:
    """Balls at Arb's current precision."""
    return {name: value.ball() for name, value in ({**values, **others} if others else values).items()}


def descent(L0: arb, Lp: arb, p: arb, g: arb) -> arb:
    """For p > 0, what f falls by from a gradient of norm g, in the best step that Assumption 3.2 covers."""
    L = L0 + Lp * g**p
    length = (g / L).min(1 / Lp)
    return length * (g - L * length / 2)


def proved_grad_norm(values: Mapping[str, Exact], guesses: Guesses) -> Exact:
    """A norm from which f falls by the gap. The fall grows with the norm (step 1.2 of the sharp proof)."""
    if not values["gap"].top:
        return values["gap"]
    for bits in rising_precisions(20):
        with precision(bits):
            for guess in guesses:
                if (norm := guess(values)) is not None and norm.top > 0 and _is_enough(values, norm.ball()):
                    return norm
    raise uncertifiable(20)


def _is_enough(values: Mapping[str, Exact], g: arb) -> bool:
    L0, Lp, gap = values["L0"].ball(), values["Lp"].ball(), values["gap"].ball()
    if values["p"].top:
        return descent(L0, Lp, values["p"].ball(), g) >= gap
    return g * g >= 2 * (L0 + Lp) * gap  # if p = 0, a step of any length is covered
