from dataclasses import dataclass
from inspect import signature
from pathlib import Path
from typing import Annotated, Any

from cyclopts import Parameter

from adambounds.cli.common import FormatFlag, Number, Parameters, emit, progress_bar, typed
from adambounds.cli.plotting import PlotFile, plotter
from adambounds.errors import refuse, unknown
from adambounds.experiments.lower import lower_confidence, lower_expectation

_EXPERIMENTS: dict[str, Any] = {"confidence": lower_confidence, "expectation": lower_expectation}


@dataclass(frozen=True, kw_only=True)
class Flags(Parameters):
    """The two propositions have defaults of their own."""

    T: Annotated[Number, Parameter(help="The horizon: 1e6 for confidence and 1e5 for expectation.")] = None
    delta: Annotated[
        Number,
        Parameter(
            help="The failure probability: 0.05 for a witness; for confidence a list, by default in decades."
        ),
    ] = None


_Word = Annotated[str | None, Parameter(help="For a witness: as for bound.", metavar="NAME")]


@Parameter(name="*", group="Experiment")
@dataclass(frozen=True, kw_only=True)
class Options:
    alpha_bar: Annotated[Number, Parameter(help="The prefactor; for expectation, several with commas.")] = (
        None
    )
    lr: Annotated[Number, Parameter(help="For a witness: the learning rate, alpha_bar/sqrt(T).")] = None
    theorem: Annotated[
        str | None, Parameter(help="For a witness: sharp, paper or stock. [default: sharp]", metavar="NAME")
    ] = None
    beta2: Annotated[Number, Parameter(help="For a witness: as for bound.")] = None
    schedule: _Word = None
    criterion: _Word = None
    statistic: _Word = None
    tune: _Word = None
    effort: Annotated[Number, Parameter(help="For a witness: scales the steps simulated. [default: 1]")] = (
        None
    )
    runs: Annotated[Number, Parameter(help="Forced runs for each delta, for confidence. [default: 256]")] = (
        None
    )
    seed: Annotated[Number, Parameter(help="For confidence, or a witness. [default: 0]")] = None


def command(
    bound: Annotated[
        str | None,
        Parameter(
            help="confidence (Proposition B.1, the default) or expectation (Proposition B.2). "
            "They take only --T, --eps, --v-init, and --delta (confidence) or --beta1 (expectation). "
            "With --witness: a TOML setting, which flags override."
        ),
    ] = None,
    /,
    *,
    witness: Annotated[
        bool, Parameter(help="Search your own class for an instance that comes close to a bound.")
    ] = False,
    options: Options = Options(),
    parameters: Flags = Flags(),
    format: FormatFlag = "text",
    plot: PlotFile = None,
) -> int:
    draw = plotter(plot)
    if witness:
        result = _witness(bound, parameters, typed(options))
    else:
        result = _experiment("confidence" if bound is None else bound, typed(options, parameters))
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
