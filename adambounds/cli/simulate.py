import warnings
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

from cyclopts import Parameter

from adambounds.algorithms.base import Algorithm
from adambounds.algorithms.named import OPTIMISERS, named_optimiser
from adambounds.algorithms.sgd import SGD
from adambounds.arithmetic.reading import nonnegative
from adambounds.cli.common import (
    FormatFlag,
    Number,
    Parameters,
    check_output,
    emit,
    progress_bar,
    remark,
    typed,
)
from adambounds.cli.constants import Data, read_model
from adambounds.cli.plotting import PlotFile, plotter
from adambounds.errors import refuse
from adambounds.files import write_atomically
from adambounds.problems.formulas.catalogue import CATALOGUE
from adambounds.problems.hard import HARD
from adambounds.problems.instance import Instance
from adambounds.problems.noise import LAWS
from adambounds.simulation.plan import HYPERPARAMETERS, Problem
from adambounds.simulation.runs import Runs
from adambounds.simulation.simulate import simulate

_OBJECTIVE = (
    f"A formula in x or in x1..xd; one of {', '.join([*CATALOGUE, *HARD.values()])}; "
    "or, with --model, a data file."
)
_NOISE = f"Repeat to add laws: none, {', '.join(law.usage() for law in LAWS.values())}."
_PATHS, _MAX_DRAWN_D = 10, 1000


@Parameter(name="*", group="Optimiser (--beta1 and --eps apply too; the defaults are PyTorch's)")
@dataclass(frozen=True, kw_only=True)
class Optimiser:
    optimiser: Annotated[
        str | None,
        Parameter(
            help=f"{', '.join(OPTIMISERS)}. [default: Algorithm 1]", alias="--optimizer", metavar="NAME"
        ),
    ] = None
    lr: Annotated[Number, Parameter(help="The learning rate. For Algorithm 1 it is alpha_bar/sqrt(T).")] = (
        None
    )
    beta2: Annotated[Number, Parameter(help="Adam's beta2, or RMSprop's alpha.")] = None
    weight_decay: Annotated[Number, Parameter(help="Decoupled for adamw; else added to the gradient.")] = None
    momentum: Annotated[Number, Parameter(help="For sgd.")] = None
    clip: Annotated[Number, Parameter(help="The limit on the gradient's norm.")] = None
    schedule: Annotated[
        str | None,
        Parameter(
            help="warmup:STEPS, cosine[:STEPS], or a factor for each step, with commas.", metavar="NAME"
        ),
    ] = None

    def read(self, parameters: Parameters) -> Algorithm | None:
        """None for Algorithm 1. A setting file's beta1 and eps belong to that, so only flags count."""
        given = typed(self)
        if self.optimiser is None:
            if others := sorted(given.keys() - {"lr"}):
                raise refuse(others[0], given[others[0]], "needs --optimiser, such as --optimiser adam")
            return None
        default = named_optimiser(given.pop("optimiser"))
        given |= {name: value for name in HYPERPARAMETERS if (value := getattr(parameters, name)) is not None}
        own = {"momentum"} if isinstance(default, SGD) else {"beta1", "beta2", "eps", "weight_decay"}
        if default.name == "RMSprop":
            own.remove("beta1")
        if others := sorted(given.keys() - own - {"lr", "clip", "schedule"}):
            raise refuse(others[0], given[others[0]], f"is not a hyperparameter of {default.name}")
        if self.schedule and "," in self.schedule:
            given["schedule"] = [
                float(nonnegative(factor, "schedule")) for factor in self.schedule.split(",")
            ]
        return default.replace(**given)


def command(
    objective: Annotated[str, Parameter(help=_OBJECTIVE, allow_leading_hyphen=True)],
    file: Annotated[
        Path | None,
        Parameter(help="A TOML setting. Its constants, like --L0, replace the proved ones and are tested."),
    ] = None,
    *,
    noise: Annotated[list[str] | None, Parameter(help=_NOISE)] = None,
    start: Annotated[
        Number, Parameter(help="One number, or d with commas. [default: 1; for data, 0]")
    ] = None,
    f_star: Annotated[Number, Parameter(help="The objective's infimum, where it cannot be proved.")] = None,
    alpha_bar: Annotated[Number, Parameter(help="A prefactor, or a theorem's name. [default: sharp]")] = None,
    reshuffle: Annotated[bool, Parameter(help="Take each row once an epoch, not fresh batches.")] = False,
    claimed_bound: Annotated[Number, Parameter(help="A bound on the (1 - delta)-quantile, to test.")] = None,
    runs: Annotated[Number, Parameter(help="How many independent runs. [default: 1000]")] = None,
    seed: Annotated[Number, Parameter(help="A run's noise depends only on this and on its index.")] = "0",
    workers: Annotated[Number, Parameter(help="How many threads. [default: every core]")] = None,
    bits: Annotated[Number, Parameter(help="Run in numbers of this precision, slowly.")] = None,
    save: Annotated[Path | None, Parameter(help="Write each run's statistics to this CSV file.")] = None,
    optimiser: Optimiser = Optimiser(),
    data: Data = Data(),
    parameters: Parameters = Parameters(),
    format: FormatFlag = "text",
    plot: PlotFile = None,
) -> int:
    data_file = Path(objective) if data != Data() else None
    check_output("save", save, setting=file, data=data_file)
    draw, algorithm, constants = plotter(plot), optimiser.read(parameters), parameters.given(file)
    options: dict[str, Any] = {name: constants.pop(name, None) for name in ("T", "delta", *HYPERPARAMETERS)}
    if algorithm is None:
        options["lr"] = optimiser.lr
    else:
        options = {"T": options["T"], "delta": options["delta"], "optimiser": algorithm}
    stated_start = constants.pop("start", None)
    if start is None and stated_start is not None:
        start = ",".join(map(str, stated_start if isinstance(stated_start, list | tuple) else [stated_start]))

    problem: Problem
    if data_file is None:
        if objective.lower().endswith((".csv", ".tsv", ".txt", ".data")):
            raise refuse("objective", objective, "names a data file, which needs --model and --batch")
        problem = Instance(objective, noise, constants.pop("d", None), start, f_star=f_star)
    elif noise or f_star:
        raise refuse("noise" if noise else "f_star", noise or f_star, "is for a formula, not for a data file")
    else:
        problem, notes = read_model(data_file, data, start)
        for note in notes:
            if note.partition(":")[0] not in problem.describe():  # the result shows those itself
                remark(note)

    with progress_bar("steps") as progress, warnings.catch_warnings():
        warnings.showwarning = lambda message, *_, **__: remark(f"note: {message}")
        result = simulate(
            problem,
            alpha_bar=alpha_bar,
            runs=runs,
            seed=seed or 0,
            reshuffle=reshuffle,
            claimed_bound=claimed_bound,
            constants=constants if constants.keys() - {"source"} else None,
            keep=_PATHS if plot and problem.d <= _MAX_DRAWN_D else 0,
            bits=bits,
            workers=workers,
            progress=progress,
            **options,
        )
    draw(result)
    if save:
        write_atomically(save, _csv(result))
    emit(result, format)
    return int(result.refuted)


def _csv(result: Runs) -> Iterator[str]:
    height = "max_psi" if result.plan.problem.knows_f_star else "max_value"
    names = "stationarity", height, "travel", "mean_norm", "final_value"
    columns = (map(repr, map(float, getattr(result, name))) for name in names)
    yield ",".join(names) + "\n"
    yield from (",".join(row) + "\n" for row in zip(*columns, strict=True))
