import os
import warnings
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Annotated, Any

from cyclopts import Parameter

from adambounds.algorithms.base import Algorithm
from adambounds.algorithms.named import OPTIMISERS, named_optimiser
from adambounds.algorithms.sgd import SGD
from adambounds.arithmetic.reading import nonnegative
from adambounds.cli.common import (
    FormatFlag,
    Name,
    Number,
    Parameters,
    PlotFile,
    check_output,
    emit,
    plotter,
    progress_bar,
    remark,
    typed,
)
from adambounds.cli.constants import Data, read_model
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
_OPTIMISER = f"{', '.join(OPTIMISERS)}. [default: Algorithm 1]"
_SCHEDULE = "warmup:STEPS, cosine[:STEPS], or a factor for each step, with commas."
_DATA = (".csv", ".tsv", ".txt", ".data")
_PATHS, _MAX_DRAWN_D = 10, 1000


@Parameter(name="*")
@dataclass(frozen=True, kw_only=True)
class Objective:
    """The flags that complete a formula or a data file to a problem."""

    noise: Annotated[list[str] | None, Parameter(help=_NOISE)] = None
    start: Annotated[Number, Parameter(help="One number, or d with commas. [default: 1; for data, 0]")] = None
    f_star: Annotated[Number, Parameter(help="A formula's infimum, where it cannot be proved.")] = None

    def read(self, word: str | None, data: Data, given: dict[str, Any]) -> tuple[Problem, list[str]]:
        """With notes on how a data file was read. A formula takes its d out of ``given``."""
        if word is not None and data == Data():
            if word.lower().endswith(_DATA) or ("." in word and os.path.isfile(word)):
                raise refuse("objective", word, "names a data file, which needs --model and --batch")
            return Instance(word, self.noise, given.pop("d", None), self.start, f_star=self.f_star), []
        for name, value in {"noise": self.noise, "f_star": self.f_star}.items():
            if value:
                raise refuse(name, value, "is for a formula, not for a data file")
        return read_model(Path(word) if word else None, data, self.start)


@Parameter(name="*", group="Optimiser (--beta1 and --eps apply too; the defaults are PyTorch's)")
@dataclass(frozen=True, kw_only=True)
class Optimiser:
    optimiser: Annotated[Name, Parameter(help=_OPTIMISER, alias="--optimizer")] = None
    lr: Annotated[Number, Parameter(help="The learning rate; for Algorithm 1, alpha_bar/sqrt(T).")] = None
    beta2: Annotated[Number, Parameter(help="Adam's beta2, or RMSprop's alpha.")] = None
    weight_decay: Annotated[Number, Parameter(help="Decoupled for adamw; else added to the gradient.")] = None
    momentum: Annotated[Number, Parameter(help="For sgd.")] = None
    clip: Annotated[Number, Parameter(help="The limit on the gradient's norm.")] = None
    schedule: Annotated[Name, Parameter(help=_SCHEDULE)] = None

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
            given["schedule"] = [float(nonnegative(x, "schedule")) for x in self.schedule.split(",")]
        return default.replace(**given)


def command(
    objective: Annotated[str, Parameter(help=_OBJECTIVE, allow_leading_hyphen=True)],
    file: Annotated[
        Path | None,
        Parameter(help="A TOML setting. Its constants, like --L0, replace the proved ones and are tested."),
    ] = None,
    *,
    described: Objective = Objective(),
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
    check_output("save", save, setting=file, data=Path(objective) if data != Data() else None)
    draw, algorithm, constants = plotter(plot), optimiser.read(parameters), parameters.given(file)
    options: dict[str, Any] = {name: constants.pop(name, None) for name in ("T", "delta", *HYPERPARAMETERS)}
    if algorithm is None:
        options["lr"] = optimiser.lr
    else:
        options = {"T": options["T"], "delta": options["delta"], "optimiser": algorithm}
    start = constants.pop("start", None)
    if described.start is None and start is not None:
        numbers = start if isinstance(start, list | tuple) else [start]
        described = replace(described, start=",".join(map(str, numbers)))
    problem, notes = described.read(objective, data, constants)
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
