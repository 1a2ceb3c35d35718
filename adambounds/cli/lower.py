from inspect import signature
from typing import Annotated, Any

from cyclopts import Parameter

from adambounds.cli.common import NO_PARAMETERS, FormatFlag, Number, Parameters, emit, progress_bar
from adambounds.cli.plotting import PlotFile, plotter
from adambounds.cli.witness import respond
from adambounds.errors import refuse, unknown
from adambounds.simulation.lower import lower_confidence, lower_expectation

_EXPERIMENTS: dict[str, Any] = {"confidence": lower_confidence, "expectation": lower_expectation}


def command(
    bound: Annotated[
        str | None,
        Parameter(
            help="confidence (Proposition B.1, the default) or expectation (Proposition B.2). They take --T "
            "(1e6, or 1e5 for expectation), --eps and --v-init; confidence takes --delta, several with "
            "commas, and expectation takes --beta1. With --witness: a TOML setting, which flags override."
        ),
    ] = None,
    /,
    *,
    witness: Annotated[
        bool, Parameter(help="Search your own class for an instance that comes close to the sharp bound.")
    ] = False,
    alpha_bar: Annotated[
        Number, Parameter(help="The prefactor; for expectation, several with commas.")
    ] = None,
    lr: Annotated[Number, Parameter(help="For a witness: the learning rate, alpha_bar/sqrt(T).")] = None,
    effort: Annotated[
        Number, Parameter(help="For a witness: scales the steps simulated. [default: 1]")
    ] = None,
    runs: Annotated[
        Number, Parameter(help="Forced runs for each delta, for confidence. [default: 256]")
    ] = None,
    seed: Annotated[Number, Parameter(help="For confidence, or a witness. [default: 0]")] = None,
    parameters: Parameters = NO_PARAMETERS,
    format: FormatFlag = "text",
    plot: PlotFile = None,
) -> int:
    draw = plotter(plot)
    flags = {"alpha_bar": alpha_bar, "lr": lr, "effort": effort, "runs": runs, "seed": seed}
    given = {name: value for name, value in flags.items() if value is not None}
    if witness:
        return respond(bound, parameters, given, format, draw)
    bound = "confidence" if bound is None else bound
    if bound not in _EXPERIMENTS:
        raise unknown("lower bound", bound, [*_EXPERIMENTS, "--witness"])
    given |= {name: value for name, value in vars(parameters).items() if value is not None}
    if bound == "confidence" and parameters.beta1 == "0":
        del given["beta1"]  # which Proposition B.1 fixes
    for name in sorted(given.keys() - signature(_EXPERIMENTS[bound]).parameters):
        raise refuse(name, given[name], f"does not apply to the {bound} bound; for your class, add --witness")
    with progress_bar("steps") as progress:
        result = _EXPERIMENTS[bound](**given, progress=progress)
    draw(result)
    emit(result, format)
    return 0
