from collections.abc import Iterator
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from adambounds.cli.common import (
    NO_PARAMETERS,
    FormatFlag,
    Number,
    Parameters,
    check_output,
    emit,
    progress_bar,
)
from adambounds.cli.plotting import PlotFile, plotter
from adambounds.files import write_atomically
from adambounds.problems.formulas.catalogue import CATALOGUE
from adambounds.problems.hard import HARD
from adambounds.problems.instance import Instance
from adambounds.problems.noise import LAWS
from adambounds.simulation.plan import HYPERPARAMETERS
from adambounds.simulation.runs import Runs
from adambounds.simulation.simulate import simulate

_OBJECTIVE = f"A formula in x or in x1..xd, or one of: {', '.join([*CATALOGUE, *HARD.values()])}."
_NOISE = f"Repeat to add laws: none, {', '.join(law.usage() for law in LAWS.values())}."
_PATHS, _MAX_DRAWN_D = 10, 1000


def command(
    objective: Annotated[str, Parameter(help=_OBJECTIVE, allow_leading_hyphen=True)],
    file: Annotated[
        Path | None,
        Parameter(help="A TOML setting. Its constants, like --L0, replace the proved ones and are tested."),
    ] = None,
    *,
    noise: Annotated[list[str] | None, Parameter(help=_NOISE)] = None,
    start: Annotated[Number, Parameter(help="One number, or d with commas. [default: 1]")] = None,
    f_star: Annotated[Number, Parameter(help="The objective's infimum, where it cannot be proved.")] = None,
    alpha_bar: Annotated[Number, Parameter(help="A prefactor, or paper or sharp. [default: sharp]")] = None,
    lr: Annotated[Number, Parameter(help="The learning rate, alpha_bar/sqrt(T).")] = None,
    claimed_bound: Annotated[Number, Parameter(help="A bound on the (1 - delta)-quantile, to test.")] = None,
    runs: Annotated[Number, Parameter(help="How many independent runs. [default: 1000]")] = None,
    seed: Annotated[Number, Parameter(help="A run depends only on this and on its index.")] = "0",
    workers: Annotated[Number, Parameter(help="How many threads. [default: every core]")] = None,
    bits: Annotated[Number, Parameter(help="Run in numbers of this precision, slowly.")] = None,
    save: Annotated[Path | None, Parameter(help="Write each run's statistics to this CSV file.")] = None,
    parameters: Parameters = NO_PARAMETERS,
    format: FormatFlag = "text",
    plot: PlotFile = None,
) -> int:
    check_output("save", save, setting=file)
    draw = plotter(plot)
    constants = parameters.given(file)
    algorithm = {name: constants.pop(name, None) for name in ("T", "delta", *HYPERPARAMETERS)}
    instance = Instance(objective, noise, constants.pop("d", None), start, f_star=f_star)
    with progress_bar("steps") as progress:
        result = simulate(
            instance,
            alpha_bar=alpha_bar,
            lr=lr,
            runs=runs,
            seed=seed or 0,
            claimed_bound=claimed_bound,
            constants=constants if constants.keys() - {"source"} else None,
            keep=_PATHS if plot and instance.d <= _MAX_DRAWN_D else 0,
            bits=bits,
            workers=workers,
            progress=progress,
            **algorithm,
        )
    draw(result)
    if save:
        write_atomically(save, _csv(result))
    emit(result, format)
    return int(result.refuted)


def _csv(result: Runs) -> Iterator[str]:
    names = "stationarity", "max_psi" if result.instance.knows_f_star else "max_value", "travel"
    columns = (map(repr, map(float, getattr(result, name))) for name in names)
    yield ",".join(names) + "\n"
    yield from (",".join(row) + "\n" for row in zip(*columns, strict=True))
