from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

from cyclopts import Parameter

from adambounds.cli.common import Number, Parameters, PlotFile, check_output, emit, plotter, progress_bar
from adambounds.document import Block, Documented, Paragraph, assignments, printable, text_lines
from adambounds.errors import InputError, refuse
from adambounds.files import write_atomically
from adambounds.parameters import read_parameter, require
from adambounds.problems.conversions import FORMS, from_l0_l1, from_variance
from adambounds.report.formats import Format
from adambounds.setting import BY_COORDINATE, PROBLEM, Setting, overridden
from adambounds.version import __version__

if TYPE_CHECKING:
    from adambounds.problems.models.model import Model

_MAX_NOTE = 20_000

ModelName = Literal[
    "logistic", "softmax", "least-squares", "huber", "poisson", "exponential", "phase-retrieval"
]


@Parameter(name="*", group="Proved from a CSV file")
@dataclass(frozen=True, kw_only=True)
class Data:
    model: Annotated[ModelName | None, Parameter(help="The loss.")] = None
    threshold: Annotated[Number, Parameter(help="Where Huber's loss turns straight. [default: 1]")] = None
    batch: Annotated[Number, Parameter(help="Rows in each batch, drawn afresh at every step.")] = None
    target: Annotated[
        str | None,
        Parameter(help="A column's name or number. [default: y, target, label or class]"),
    ] = None
    drop: Annotated[list[str] | None, Parameter(help="Columns to leave out, with commas.")] = None
    l2: Annotated[Number, Parameter(help="Adds l2 |theta|^2/2 to the objective. [default: 0]")] = None
    intercept: Annotated[bool, Parameter(help="Add a column of ones.")] = False
    standardise: Annotated[
        bool, Parameter(help="Give each feature mean 0 and variance 1.", alias="--standardize")
    ] = False
    without_replacement: Annotated[bool, Parameter(help="No row occurs twice in one batch.")] = False
    header: Annotated[
        bool | None, Parameter(help="Whether the first row holds names, if unclear.", negative="--no-header")
    ] = None
    decimal: Annotated[Literal["point", "comma"] | None, Parameter(help="The decimal mark, if unclear.")] = (
        None
    )


@Parameter(name="*", group="Proved or fitted for a formula")
@dataclass(frozen=True, kw_only=True)
class FormulaOptions:
    objective: Annotated[
        str | None,
        Parameter(help="A formula in x or in x1..xd, or a catalogue name.", allow_leading_hyphen=True),
    ] = None
    noise: Annotated[list[str] | None, Parameter(help="A law such as gaussian:1. Repeat to add laws.")] = None
    f_star: Annotated[Number, Parameter(help="The objective's infimum, where it cannot be proved.")] = None


@Parameter(name="*", group="Converted from other constants")
@dataclass(frozen=True, kw_only=True)
class Conversion:
    form: Annotated[
        str | None, Parameter(help=f"Read --L0 and --Lp as (L0, L1) in one of the forms: {', '.join(FORMS)}.")
    ] = None
    radius: Annotated[Number, Parameter(help="The radius of the form local. [default: 1/L1]")] = None
    growth: Annotated[
        Number,
        Parameter(help="k,c,radius, if |grad f(y)| <= k |grad f(x)| + c within the radius; for p > 1."),
    ] = None
    variance: Annotated[bool, Parameter(help="Read --A, --B and --C as a bound on the variance.")] = False


def command(
    file: Annotated[Path | None, Parameter(help="A CSV file, with one example in each row.")] = None,
    /,
    *,
    start: Annotated[Number, Parameter(help="theta_1: one number, or d with commas.")] = None,
    fit: Annotated[bool, Parameter(help="Fit the constants to probe runs, which proves nothing.")] = False,
    probe_alpha_bar: Annotated[
        Number, Parameter(help="The stepsize prefactor of the probe runs. [default: 1]")
    ] = None,
    test: Annotated[
        Path | None,
        Parameter(help="A TOML setting to test against the data or formula, as flags such as --L0 are."),
    ] = None,
    seed: Annotated[Number, Parameter(help="Of the probe runs or the search. [default: 0]")] = None,
    rounds: Annotated[
        Number, Parameter(help="Of the search for a witness. [default: 40, fewer for large data]")
    ] = None,
    output: Annotated[Path | None, Parameter(help="Write the TOML setting here.", alias="-o")] = None,
    data: Data = Data(),
    formula: FormulaOptions = FormulaOptions(),
    conversion: Conversion = Conversion(),
    parameters: Parameters = Parameters(),
    format: Annotated[Format, Parameter(help="The form of the output; text is the TOML itself.")] = "text",
    plot: PlotFile = None,
) -> int:
    if plot and not fit:
        raise refuse("plot", plot, "needs --fit: only a fitted envelope has a picture")
    if probe_alpha_bar and not fit:
        raise refuse("probe_alpha_bar", probe_alpha_bar, "needs --fit: nothing else has probe runs")
    draw = plotter(plot)
    check_output("output", output, data=file, setting=test)
    if (file or data != Data()) and formula != FormulaOptions():
        raise InputError("give a CSV file with its options or --objective with its options, not both")
    given, originals = _converted(parameters.given(test), conversion)
    if start:  # as every flag does, it overrides the file to test
        given.pop("start", None)
    problem: Any
    if file or data != Data():
        problem, notes = read_model(file, data, start)
    elif formula.objective:
        from adambounds.problems.instance import Instance

        problem = Instance(
            formula.objective, formula.noise, given.pop("d", None), start, f_star=formula.f_star
        )
        notes = _described(problem.describe())
    elif conversion == Conversion() or formula != FormulaOptions() or fit or start:
        raise InputError("give a CSV file with --model and --batch, or --objective, or --form or --variance")
    else:
        _refuse_unused(seed, rounds)
        return _deliver(Setting(**given), originals, output, format)

    if fit:
        from adambounds.experiments.fitting import fit as fitted

        with progress_bar("probe steps") as progress:
            problem = fitted(
                problem,
                p=given.pop("p", None),
                alpha_bar=probe_alpha_bar or 1,
                seed=seed or 0,
                progress=progress,
            )
        notes += text_lines(problem.blocks())
    if not (claimed := [name for name in PROBLEM + BY_COORDINATE if name in given]):
        _refuse_unused(None if fit else seed, rounds)
        setting = problem.setting(**given)
        draw(problem)
        return _deliver(setting, notes, output, format)
    if fit or output:
        raise refuse(claimed[0], given[claimed[0]], "asks for a test, which cannot go with --fit or --output")

    from adambounds.problems.falsify import falsify

    emit(found := falsify(problem, given, seed=seed or 0, rounds=rounds), format)
    return 1 if found.witness else 0


def _refuse_unused(seed: str | None, rounds: str | None) -> None:
    if rounds:
        raise refuse("rounds", rounds, "needs constants to test: nothing else is searched")
    if seed:
        raise refuse("seed", seed, "needs --fit or constants to test: nothing else is random")


def _converted(given: dict[str, Any], conversion: Conversion) -> tuple[dict[str, Any], list[str]]:
    """The converted constants, and how the given ones were read: a preset or a file may have filled in."""
    notes = []
    if conversion.growth and not conversion.form:
        raise refuse("growth", conversion.growth, "needs --form, such as --form hessian")
    if conversion.form or conversion.radius:
        require(("L0", "Lp"), given)
        form, p = conversion.form or "local", given.get("p", 1)
        growth = conversion.growth.split(",") if conversion.growth else None
        L1 = read_parameter("Lp", given["Lp"])
        triple = from_l0_l1(given["L0"], L1, form=form, p=p, radius=conversion.radius, growth=growth)
        read = {"L0": given["L0"], "L1": L1, "p": p, "radius": conversion.radius, "growth": conversion.growth}
        stated = assignments({name: value for name, value in read.items() if value is not None})
        notes.append(f"converted from: {FORMS[form]}, with {stated}")
        given = overridden(given, triple)
    if conversion.variance:
        require(("C",), given)
        noise = {name: x for name, x in given.items() if name in ("A", "B", "C", "rho1", "rho2")}
        notes.append(f"converted from: a bound on the variance, with {assignments(noise)}")
        given = overridden(given, from_variance(**noise))
    return given, notes


def read_model(file: Path | None, data: Data, start: str | None) -> tuple["Model", list[str]]:
    """The model of a CSV file, and lines that say how the file was read."""
    from adambounds.problems.data.table import read_dataset, read_table
    from adambounds.problems.models.losses import KINDS, Huber
    from adambounds.problems.models.model import build
    from adambounds.problems.models.reading import read_moderate

    if not (file and data.model and data.batch):
        raise InputError("constants from data need a CSV file, --model and --batch")
    loss = KINDS[data.model.replace("-", "_")]()
    if data.threshold:
        if not isinstance(loss, Huber):
            raise refuse("threshold", data.threshold, "needs --model huber")
        loss = Huber(read_moderate(data.threshold, "threshold"))
    table = read_table(file, header=data.header, decimal=data.decimal)
    found = read_dataset(table, data.target, data.drop or (), labels=loss.has_classes)
    model = build(
        loss,
        found.X,
        found.y,
        batch=data.batch,
        l2=data.l2 or 0,
        start=start.split(",") if start else None,
        replace=not data.without_replacement,
        intercept=data.intercept,
        standardise=data.standardise,
    )
    columns = {"target": found.target, "features": ", ".join(found.features)}
    return model, _described(model.describe() | columns | table.facts)


def _described(facts: dict[str, str]) -> list[str]:
    """The lines are cut so that the setting stays a small file."""
    lines = (f"{name}: {text}" for name, text in facts.items())
    return [line if len(line) <= _MAX_NOTE else f"{line[:_MAX_NOTE]} ..." for line in lines]


@dataclass(frozen=True)
class _Annotated(Documented):
    setting: Setting
    notes: list[str]

    def blocks(self) -> list[Block]:
        return [*map(Paragraph, filter(None, self.notes)), *self.setting.blocks()]

    def as_dict(self) -> dict[str, Any]:
        return {
            "version": __version__,
            "setting": self.setting.as_dict(),
            "source": self.setting.source,
            "notes": self.notes,
        }


def _deliver(setting: Setting, notes: list[str], output: Path | None, format: Format) -> int:
    toml = "".join(f"# {printable(note)}".rstrip() + "\n" for note in notes) + setting.to_toml()
    if output:
        write_atomically(output, toml)
    if format == "text":
        print(toml, end="")
    else:
        emit(_Annotated(setting, notes), format)
    return 0
