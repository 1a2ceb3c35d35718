from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any

from cyclopts import Parameter

from adambounds.cli.common import FormatFlag, Number, Parameters, PlotFile, emit, plotter, progress_bar
from adambounds.cli.constants import Data
from adambounds.cli.simulate import Objective
from adambounds.errors import InputError, refuse
from adambounds.experiments.compare import compare
from adambounds.problems.formulas.catalogue import CATALOGUE
from adambounds.setting import PRESETS
from adambounds.theorems.claims import Criterion

_PROBLEM = "A TOML setting, a formula in x or in x1..xd, or a CSV file with --model and --batch."
_TUNE = "What the theorems may choose, or none. [default: all but beta1 and what is given]"
_OPTIMISER = "Another to set beside them, at its defaults, such as adamw. Repeat for more."


def command(
    problem: Annotated[str | None, Parameter(help=_PROBLEM, allow_leading_hyphen=True)] = None,
    /,
    *,
    described: Objective = Objective(),
    tune: Annotated[str | None, Parameter(help=_TUNE, metavar="NAMES")] = None,
    criterion: Annotated[Criterion | None, Parameter(help="Ask every theorem for this sense.")] = None,
    optimiser: Annotated[list[str] | None, Parameter(help=_OPTIMISER, alias="--optimizer")] = None,
    runs: Annotated[Number, Parameter(help="Of each optimiser; 0 for none. [default: up to 200]")] = None,
    seed: Annotated[Number, Parameter(help="Of the noise that all the optimisers share.")] = "0",
    data: Data = Data(),
    parameters: Parameters = Parameters(),
    format: FormatFlag = "text",
    plot: PlotFile = None,
) -> int:
    draw = plotter(plot)
    given = replace(parameters, preset=None).given()
    subject: Any
    notes: list[str] = []
    if data == Data() and (problem is None or problem.lower().endswith(".toml")):
        if described.noise or described.f_star:
            raise InputError("--noise and --f-star describe a formula: give one, such as x^4/4")
        if described.start:
            raise refuse("start", described.start, "needs a formula or a CSV file")
        subject = parameters.setting(Path(problem) if problem else None)
    elif parameters.preset:
        raise refuse("preset", parameters.preset, "cannot go with a formula or data, which have constants")
    elif problem in PRESETS and problem not in CATALOGUE:
        raise refuse("objective", problem, f"names a preset; write --preset {problem}")
    else:
        subject, notes = described.read(problem, data, given)
    with progress_bar("steps") as progress:
        result = compare(
            subject,
            tune=() if tune == "none" else tune,
            criterion=criterion,
            optimisers=optimiser or (),
            runs=runs,
            seed=seed or 0,
            progress=progress,
            **given,
        )
    reading = dict(note.split(": ", 1) for note in notes)
    result = replace(result, inputs=reading | dict(result.inputs))
    draw(result)
    emit(result, format)
    return 0 if result.guaranteed and not result.refuted else 1
