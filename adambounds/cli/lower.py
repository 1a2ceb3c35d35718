from inspect import signature
from typing import Annotated, Any, Literal

from cyclopts import Parameter

from adambounds.cli.common import FormatFlag, Number, emit, progress_bar
from adambounds.errors import refuse
from adambounds.simulation.lower import lower_confidence, lower_expectation

_EXPERIMENTS: dict[str, Any] = {"confidence": lower_confidence, "expectation": lower_expectation}


def command(
    bound: Annotated[
        Literal["confidence", "expectation"],
        Parameter(help="Proposition B.1, on the plateau, or Proposition B.2, on the staircase."),
    ] = "confidence",
    /,
    *,
    T: Annotated[Number, Parameter(help="The horizon. [default: 1e6, or 1e5 for expectation]")] = None,
    delta: Annotated[
        Number, Parameter(help="For confidence, several with commas. [default: decades]")
    ] = None,
    alpha_bar: Annotated[
        Number, Parameter(help="The prefactor; for expectation, several with commas.")
    ] = None,
    beta1: Annotated[Number, Parameter(help="The momentum, for expectation. [default: 0.9]")] = None,
    eps: Annotated[Number, Parameter(help="The offset outside the square root. [default: 1e-8]")] = None,
    v_init: Annotated[Number, Parameter(help="The first second-moment estimate. [default: 1]")] = None,
    runs: Annotated[
        Number, Parameter(help="Forced runs for each delta, for confidence. [default: 256]")
    ] = None,
    seed: Annotated[Number, Parameter(help="For confidence. [default: 0]")] = None,
    format: FormatFlag = "text",
) -> int:
    flags = {"T": T, "delta": delta, "alpha_bar": alpha_bar, "beta1": beta1, "eps": eps, "v_init": v_init}
    given = {
        name: value for name, value in (flags | {"runs": runs, "seed": seed}).items() if value is not None
    }
    if bound == "confidence" and beta1 == "0":
        del given["beta1"]  # which Proposition B.1 fixes
    for name in given.keys() - signature(_EXPERIMENTS[bound]).parameters:
        raise refuse(name, given[name], f"does not apply to the {bound} bound")
    with progress_bar("steps") as progress:
        result = _EXPERIMENTS[bound](**given, progress=progress)
    emit(result, format)
    return 0
