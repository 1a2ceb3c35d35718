"""The validated, exact parameters of a problem and of Algorithm 1."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property
from types import MappingProxyType, SimpleNamespace
from typing import Any, Literal, NamedTuple, get_args

from flint import arb, ctx

from adambounds.arithmetic.balls import precision, rising_precisions, secant
from adambounds.arithmetic.exact import Exact, Numeral, exact
from adambounds.arithmetic.program import Branch, Program
from adambounds.arithmetic.rounding import round_down, round_up
from adambounds.document import Block, Documented, Grid, Paragraph
from adambounds.errors import InputError, refuse, shown, unknown
from adambounds.files import PathLike, read_text

Source = Literal["asserted", "proved", "fitted"]

FORMAT = 1
"""The version of the TOML format."""


class Parameter(NamedTuple):
    meaning: str
    condition: str
    holds: Callable[[Exact], bool]
    default: str | None = None


_POSITIVE = "above 0", lambda x: x.top > 0
_NONNEGATIVE = "at least 0", lambda x: x.top >= 0

PARAMETERS = {
    "L0": Parameter("the constant part of the curvature bound", *_POSITIVE),
    "Lp": Parameter("the curvature bound's coefficient of |grad f|^p", *_POSITIVE),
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
}
REQUIRED = ("L0", "Lp", "p", "C", "gap", "d")
PROBLEM = ("L0", "Lp", "p", "A", "B", "C", "rho1", "rho2", "gap", "grad_norm", "d")
"""The constants of the problem. The other parameters are the user's choice."""

_SMOOTH = {"L0": "0.5", "Lp": "0.5", "p": 0, "C": 1, "gap": 1, "d": 1, "T": "1e6"}
_UNIT = {**_SMOOTH, "L0": 1, "Lp": 1}
PRESETS: dict[str, dict[str, Any]] = {
    "smooth": _SMOOTH,
    "smooth-no-momentum": {**_SMOOTH, "beta1": 0},
    "generalized": {**_UNIT, "p": 1, "d": 10},
    "quadratic": {**_UNIT, "gap": "0.5", "grad_norm": 1},
    "plateau": {**_UNIT, "rho1": 0, "gap": 91, "grad_norm": 0, "beta1": 0},  # Proposition B.1
    "staircase": {**_UNIT, "p": 1, "B": 4, "rho1": 0, "rho2": 3, "gap": 2, "grad_norm": 2},  # Proposition B.2
}

START_SLACK = 1 + 2**-46
"""Constants worked out in floats may miss an equality at the start by this factor. No bound suffers."""


def read_parameter(name: str, value: Numeral) -> Exact:
    """One parameter, exact and inside its range."""
    if name not in PARAMETERS:
        raise unknown("parameter", name, PARAMETERS)
    number = exact(value, name)
    if not PARAMETERS[name].holds(number):
        raise refuse(name, value, f"must be {PARAMETERS[name].condition}")
    return number


def read_parameters(given: Mapping[str, Any]) -> dict[str, Exact]:
    """The given parameters and the defaults of the others. None counts as not given."""
    defaults = {name: spec.default for name, spec in PARAMETERS.items()}
    merged = {**defaults, **{k: v for k, v in given.items() if v is not None or k not in PARAMETERS}}
    return {k: read_parameter(k, v) for k, v in merged.items() if v is not None or k not in PARAMETERS}


def require(names: tuple[str, ...], given: Mapping[str, Any]) -> None:
    if missing := [name for name in names if name not in given]:
        listed = "; ".join(f"{name} ({PARAMETERS[name].meaning.split(';')[0]})" for name in missing)
        raise InputError(f"required but not given: {listed}")


def gap_limit(x: Any, g: Any, maximum: Callable[[Any, Any], Any]) -> Any:
    """The bound on g² = |grad f|² from the proof of Lemma C.1. ``x`` holds balls or symbols."""
    return 2 * (x.L0 + x.Lp * maximum(g**x.p, g)) * x.gap


def second_moment_limit(x: Any, g: Any) -> Any:
    """The right side of Assumption 3.3, which bounds g² = |grad f|² by Jensen's inequality."""
    return x.A * x.gap**x.rho1 + x.B * g**x.rho2 + x.C


@dataclass(frozen=True, init=False, repr=False)
class Setting(Documented):
    """A problem's constants and the settings of Algorithm 1, held exactly. ``PARAMETERS`` lists them.

    ``source`` says whether the constants are asserted by the user, proved, or fitted to runs.

    >>> Setting(L0=1, Lp=1, p="1/2", C=1, gap=1, d=10, T="1e6").p
    exact('0.5')
    """

    L0: Exact
    Lp: Exact
    p: Exact
    A: Exact
    B: Exact
    C: Exact
    rho1: Exact
    rho2: Exact
    gap: Exact
    grad_norm: Exact
    d: Exact
    beta1: Exact
    eps: Exact
    v_init: Exact
    T: Exact | None
    delta: Exact
    source: Source
    grad_norm_given: bool

    def __init__(self, *, source: Source = "asserted", **parameters: Numeral | None) -> None:
        if source not in get_args(Source):
            raise unknown("source", source, get_args(Source))
        values = read_parameters(parameters)
        require(REQUIRED, values)
        given = "grad_norm" in values
        if given:
            _check_start(values)
        else:
            values["grad_norm"] = _largest_grad_norm(values)
        vars(self).update({"T": None, **values}, source=source, grad_norm_given=given)

    @classmethod
    def preset(cls, name: str, **changes: Any) -> Setting:
        """One of ``PRESETS``, with ``changes``."""
        return cls(**preset_parameters(name) | changes)

    @cached_property
    def values(self) -> Mapping[str, Exact]:
        """Every parameter that has a value, by name."""
        return MappingProxyType({k: v for k in PARAMETERS if (v := getattr(self, k)) is not None})

    @cached_property
    def _converted(self) -> dict[Any, Any]:
        return {}

    def branch(self, program: Program) -> Branch:
        """The branch of ``program`` that this setting takes."""
        if program not in self._converted:
            self._converted[program] = program.branch(self.values)
        return self._converted[program]

    def balls(self) -> Mapping[str, arb]:
        """``values`` as balls, at Arb's current precision."""
        if ctx.prec not in self._converted:
            self._converted[ctx.prec] = {name: value.ball() for name, value in self.values.items()}
        return self._converted[ctx.prec]

    def given(self) -> dict[str, Any]:
        """The keywords that build this setting again."""
        kept = {k: v for k, v in self.values.items() if k != "grad_norm" or self.grad_norm_given}
        return {**kept, "source": self.source}

    def replace(self, **changes: Any) -> Setting:
        """A copy with ``changes``. Proved constants become asserted when one of them changes."""
        return Setting(**overridden(self.given(), changes))

    def to_toml(self) -> str:
        """The text that ``load_setting`` reads back as this setting."""
        return "".join([f"format = {FORMAT}\n", *(f'{k} = "{v}"\n' for k, v in self.given().items())])

    def as_dict(self) -> dict[str, Any]:
        return {name: str(value) for name, value in self.values.items()}

    def blocks(self) -> list[Block]:
        rows = [(name, str(value), PARAMETERS[name].meaning) for name, value in self.values.items()]
        return [Grid(("parameter", "value", "meaning"), rows), Paragraph(f"The constants are {self.source}.")]

    def __getstate__(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in self.__dataclass_fields__}

    def __repr__(self) -> str:
        return f"Setting({', '.join(f'{name}={str(value)!r}' for name, value in self.given().items())})"


def overridden(parameters: Mapping[str, Any], changes: Mapping[str, Any]) -> dict[str, Any]:
    """``parameters`` with ``changes``, no longer called proved if a constant of the problem is among them."""
    demoted = parameters.get("source") == "proved" and not changes.keys().isdisjoint(PROBLEM)
    return {**parameters, **({"source": "asserted"} if demoted else {}), **changes}


def preset_parameters(name: str) -> dict[str, Any]:
    if name not in PRESETS:
        raise unknown("preset", name, PRESETS)
    return dict(PRESETS[name])


def file_parameters(path: PathLike) -> dict[str, Any]:
    """The keys of a TOML file, each checked alone. Numerals never pass through a float."""
    import tomllib

    text = read_text(path, limit=100_000)
    try:
        found = tomllib.loads(text, parse_float=str)
        if (version := found.pop("format", FORMAT)) not in (FORMAT, str(FORMAT)):
            raise refuse("format", version, f"this release reads format {FORMAT}")
        for name, value in found.items():
            if isinstance(value, dict):
                raise InputError(f"parameters must stand at the top level, not under [{shown(name)}]")
            if name != "source":
                read_parameter(name, value)
    except tomllib.TOMLDecodeError as error:
        hint = 'write each line as name = 0.5 or name = "2/3", and start a comment with #'
        raise InputError(f"{shown(path)} is not TOML: {error}; {hint}") from None
    except RecursionError:
        raise InputError(f"{shown(path)}: values must be numbers, not nested lists") from None
    except ValueError as error:
        raise InputError(f"{shown(path)}: {error}") from None
    return found


def load_setting(path: PathLike, **changes: Numeral | None) -> Setting:
    """The setting in a TOML file, with ``changes``."""
    return Setting(**overridden(file_parameters(path), changes))


def variance_hint(values: Mapping[str, Exact]) -> str:
    """The conversion to offer when B < 1 suggests that a variance bound was typed; otherwise empty."""
    B = values["B"]
    if not B < 1 or (B and values["rho2"] != 2):
        return ""
    with precision(128):
        converted = exact(1 + B.fraction()) if B > "1e-30" or not B else round_up(1 + B.ball(), 30)
    return (
        f"B = {B} is below 1, but A, B and C bound the second moment E|g|^2, not the variance. "
        f"If yours bound the variance, use B = {converted} and rho2 = 2."
    )


def _check_start(values: Mapping[str, Exact]) -> None:
    """Refuse constants that certainly contradict each other at the starting point."""
    with precision(128):
        x = SimpleNamespace(**{name: values[name].ball() for name in PROBLEM})
        limits = {
            "2 (L0 + Lp max(grad_norm^p, grad_norm)) gap": gap_limit(x, x.grad_norm, arb.max),
            "A gap^rho1 + B grad_norm^rho2 + C": second_moment_limit(x, x.grad_norm),
        }
        for formula, limit in limits.items():
            if x.grad_norm * x.grad_norm > limit * START_SLACK:
                hint = variance_hint(values) if formula.startswith("A") else ""
                condition = f"its square must be at most {formula} = {round_down(limit.mid(), 6)}"
                message = f"{condition}, or the constants contradict each other at the start. {hint}"
                raise refuse("grad_norm", values["grad_norm"], message.strip())


def _largest_grad_norm(values: Mapping[str, Exact]) -> Exact:
    """The root of g² = ``gap_limit``, rounded up to 16 digits. Every larger g breaks the limit."""
    if not values["gap"]:
        return values["gap"]

    def excess(log_g: arb) -> arb:
        return 2 * log_g - gap_limit(x, log_g.exp(), arb.max).log()

    for bits in rising_precisions(20):
        with precision(bits):
            x = SimpleNamespace(**{name: values[name].ball() for name in ("L0", "Lp", "p", "gap")})
            below = ((2 * x.L0 * x.gap).log() / 2).mid()
            root = (secant(excess, below - 1, below, arb(1e-18)) + arb(1e-22)).exp()
            if root.rel_accuracy_bits() > 60:
                g = (candidate := round_up(root, 16)).ball()
                if g * g >= gap_limit(x, g, arb.max):
                    return candidate
    raise AssertionError  # rising_precisions refuses before it ends
