from dataclasses import dataclass
from inspect import signature
from pathlib import Path
from typing import Annotated, Any

from cyclopts import Parameter

from adambounds.cli.common import (
    FormatFlag,
    Name,
    Number,
    Parameters,
    PlotFile,
    emit,
    plotter,
    progress_bar,
    typed,
)
from adambounds.errors import refuse, unknown
from adambounds.experiments.lower import lower_confidence, lower_expectation

_EXPERIMENTS: dict[str, Any] = {"confidence": lower_confidence, "expectation": lower_expectation}
_BOUND = "confidence (Proposition B.1, the default) or expectation (B.2). With --witness: a TOML setting."
_DELTA = "The failure probability. [default: 0.05; for confidence, a list of decades]"
_AS_FOR_BOUND = Parameter(help="As for bound.")


@dataclass(frozen=True, kw_only=True)
class Flags(Parameters):
    """The two propositions have defaults of their own."""

    T: Annotated[Number, Parameter(help="The horizon: 1e6 for confidence and 1e5 for expectation.")] = None
    delta: Annotated[Number, Parameter(help=_DELTA)] = None


@Parameter(name="*", group="A proposition (with --T, --delta, --eps, --v-init; expectation, --beta1)")
@dataclass(frozen=True, kw_only=True)
class Experiment:
    alpha_bar: Annotated[Number, Parameter(help="The prefactor; for expectation, a list with commas.")] = None
    runs: Annotated[Number, Parameter(help="For confidence: runs at each delta. [default: 256]")] = None
    seed: Annotated[Number, Parameter(help="For confidence, or a witness. [default: 0]")] = None


@Parameter(name="*", group="With --witness (and --alpha-bar, --seed and every flag under Setting)")
@dataclass(frozen=True, kw_only=True)
class Search:
    theorem: Annotated[Name, Parameter(help="sharp, paper or stock. [default: sharp]")] = None
    effort: Annotated[Number, Parameter(help="Scales the steps simulated. [default: 1]")] = None
    lr: Annotated[Number, _AS_FOR_BOUND] = None
    beta2: Annotated[Number, _AS_FOR_BOUND] = None
    schedule: Annotated[Name, _AS_FOR_BOUND] = None
    criterion: Annotated[Name, _AS_FOR_BOUND] = None
    statistic: Annotated[Name, _AS_FOR_BOUND] = None
    tune: Annotated[Name, _AS_FOR_BOUND] = None


def command(
    bound: Annotated[str | None, Parameter(help=_BOUND)] = None,
    /,
    *,
    witness: Annotated[bool, Parameter(help="Search your class for an instance close to a bound.")] = False,
    experiment: Experiment = Experiment(),
    search: Search = Search(),
    parameters: Flags = Flags(),
    format: FormatFlag = "text",
    plot: PlotFile = None,
) -> int:
    draw = plotter(plot)
    if witness:
        result = _witness(bound, parameters, typed(experiment, search))
    else:
        result = _experiment("confidence" if bound is None else bound, typed(experiment, search, parameters))
    draw(result)
    emit(result, format)
    return 1 if witness and result.refutes else 0


def _witness(file: str | None, parameters: Parameters, given: dict[str, Any]) -> Any:
    from adambounds.simulation.witness.find import witness

    if file in _EXPERIMENTS:
        raise refuse("lower bound", file, "cannot go with --witness, which takes a setting")
    if "runs" in given:
        raise refuse("runs", given["runs"], "does not apply to a witness, where --effort sets the runs")
    setting = parameters.setting(None if file is None else Path(file))
    with progress_bar("witness, percent") as progress:
        return witness(setting, **given, progress=progress)


def _experiment(bound: str, given: dict[str, Any]) -> Any:
    if bound not in _EXPERIMENTS:
        raise unknown("lower bound", bound, [*_EXPERIMENTS, "--witness"])
    if bound == "confidence" and given.get("beta1") == "0":
        del given["beta1"]  # which Proposition B.1 fixes
    if strangers := given.keys() - signature(_EXPERIMENTS[bound]).parameters:
        name = min(strangers)
        raise refuse(name, given[name], f"does not apply to the {bound} bound; for your class, add --witness")
    with progress_bar("steps") as progress:
        return _EXPERIMENTS[bound](**given, progress=progress)
