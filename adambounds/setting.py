"""A problem and a horizon as users give them: by keywords, by a preset or in a file."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from types import MappingProxyType
from typing import Any, Literal, get_args

from flint import arb

from adambounds.arithmetic.balls import precision
from adambounds.arithmetic.exact import Exact, Numeral, exact
from adambounds.arithmetic.reading import positive
from adambounds.arithmetic.rounding import round_up
from adambounds.caching import cached_property
from adambounds.document import Block, Documented, Grid, Paragraph
from adambounds.errors import InputError, one_of, refuse, shown
from adambounds.files import PathLike, read_text
from adambounds.parameters import PARAMETERS, Parameters, enclose, read_parameter
from adambounds.start import (
    GUESSES,
    Start,
    contradiction,
    largest_grad_norm,
    limited_by_noise,
    read_start,
)

Source = Literal["proved", "asserted", "fitted"]
SOURCES = get_args(Source)  # from the strongest to the weakest

FORMAT = 1
"""The version of the TOML format."""

MAX_FILE = 30_000_000
"""Characters in a TOML file: room for a start with a million coordinates."""


PROBLEM = ("L0", "Lp", "p", "A", "B", "C", "rho1", "rho2", "gap", "grad_norm", "d")
"""The constants that every problem has."""
BY_COORDINATE = ("C_coord", "C4", "G_coord", "G_sample", "G_slope")
OPTIONAL = (*BY_COORDINATE, "ridge")
"""The constants that a problem may have. The remaining parameters are the user's choice."""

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


def _without_L(given: Mapping[str, Any]) -> dict[str, Any]:
    """``given``, with the textbook constant L written as L0, Lp and p."""
    rest = dict(given)
    if (L := rest.pop("L", None)) is None:
        return rest
    if any(rest.get(name) is not None for name in ("L0", "Lp", "p")):
        raise refuse("L", L, "stands for L0 = Lp = L/2 and p = 0, so it cannot be given beside them")
    half = positive(L, "L") / 2
    return rest | {"L0": half, "Lp": half, "p": 0}


@dataclass(frozen=True, init=False, repr=False)
class Setting(Documented):
    """A problem's constants, the horizon and Adam's settings, held exactly. ``PARAMETERS`` lists them.

    ``source`` says whether the constants are asserted by the user, proved, or fitted to runs. ``start`` is
    the point that ``gap`` and ``grad_norm`` belong to, if it is known: d floats, or one for all coordinates.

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
    delta: Exact
    source: Source
    start: Start | None
    grad_norm_given: bool
    _parameters: Parameters = field(compare=False)
    T: Exact | None = None
    C_coord: Exact | None = None
    C4: Exact | None = None
    G_coord: Exact | None = None
    G_sample: Exact | None = None
    G_slope: Exact | None = None
    ridge: Exact | None = None

    def __init__(self, /, *, source: Source = "asserted", start: Any = None, **given: Numeral | None) -> None:
        one_of("source", source, SOURCES)
        values = Parameters(_without_L(given) if "L" in given else given, GUESSES)
        is_given = given.get("grad_norm") is not None
        if is_given and (broken := contradiction(values)):
            hint = variance_hint(values) if "rho2" in broken else ""
            message = f"{broken}, or the constants contradict each other at the start. {hint}"
            raise refuse("grad_norm", values["grad_norm"], message.strip())
        if start is not None:
            start = read_start(start, values["d"])
        own = {"source": source, "start": start, "grad_norm_given": is_given, "_parameters": values}
        object.__setattr__(self, "__dict__", {**values, **own})

    @classmethod
    def preset(cls, name: str, **changes: Any) -> Setting:
        """One of ``PRESETS``, with ``changes``."""
        return cls(**overridden(preset_parameters(name), changes))

    @property
    def parameters(self) -> MappingProxyType[str, Exact]:
        """``values``, as they were checked and in no fixed order."""
        return MappingProxyType(self._parameters)

    @cached_property
    def values(self) -> Mapping[str, Exact]:
        """Every parameter that has a value, by name."""
        return MappingProxyType(
            {name: self._parameters[name] for name in PARAMETERS if name in self._parameters}
        )

    @cached_property
    def steepest_start(self) -> Exact:
        """The largest initial gradient norm that the constants allow. Its square is a vacuous bound."""
        by_gap = largest_grad_norm(self.values) if self.grad_norm_given else self.grad_norm
        return limited_by_noise(self.values, min(self.grad_norm, by_gap))

    def balls(self) -> dict[str, arb]:
        """``values`` as balls, at Arb's current precision."""
        return enclose(self._parameters)

    def given(self) -> dict[str, Any]:
        """The keywords that build this setting again."""
        kept = {k: v for k, v in self.values.items() if k != "grad_norm" or self.grad_norm_given}
        known = {} if self.start is None else {"start": self.start}
        return {**kept, "source": self.source, **known}

    def replace(self, **changes: Any) -> Setting:
        """A copy with ``changes``. Proved constants become asserted when one of them changes."""
        return Setting(**overridden(self.given(), changes))

    def to_toml(self) -> str:
        """The text that ``load_setting`` reads back as this setting."""
        lines = [f'{name} = "{value}"' for name, value in self.given().items() if name != "start"]
        if self.start is not None:
            lines.append(f"start = {list(self.start) if len(self.start) > 1 else self.start[0]}")
        text = "\n".join([f"format = {FORMAT}", *lines, ""])
        if len(text) > MAX_FILE:
            advice = "save setting.replace(start=None)"
            raise refuse("start", self.start, f"does not fit a file of {MAX_FILE:,} characters: {advice}")
        return text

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
    """``parameters`` with ``changes``. Neither a proof nor a start survives a change to its constants."""
    kept, changes = dict(parameters), _without_L(changes)
    if kept.get("source") == "proved" and changes.keys() & {*PROBLEM, *OPTIONAL, "start"}:
        kept["source"] = "asserted"
    if changes.keys() & {"gap", "d"}:
        kept.pop("start", None)
    return kept | changes


def preset_parameters(name: str) -> dict[str, Any]:
    one_of("preset", name, PRESETS)
    return dict(PRESETS[name])


def file_parameters(path: PathLike) -> dict[str, Any]:
    """The keys of a TOML file, each checked alone. Numerals never pass through a float."""
    import tomllib

    text = read_text(path, limit=MAX_FILE)
    try:
        found = tomllib.loads(text, parse_float=str)
        if (version := found.pop("format", FORMAT)) not in (FORMAT, str(FORMAT)):
            raise refuse("format", version, f"this release reads format {FORMAT}")
        found = _without_L(found)
        for name, value in found.items():
            if isinstance(value, dict):
                raise InputError(f"parameters must stand at the top level, not under [{shown(name)}]")
            if name not in ("source", "start"):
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
