import sys
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Annotated, Any

from cyclopts import Parameter

from adambounds.bounds.tables import Table, table
from adambounds.cli.common import (
    FormatFlag,
    Number,
    Parameters,
    PlotFile,
    Question,
    SettingFile,
    emit,
    plotter,
    progress_bar,
)
from adambounds.document import Progress
from adambounds.errors import InputError, refuse
from adambounds.setting import Setting

MAX_TEXT_CELLS = 200_000
_VARY = (
    "NAME=X,Y,Z, the log range NAME=FIRST:LAST:COUNT, or NAME=FIRST:LAST:COUNT:linear. "
    "Repeat it for a grid; the last runs fastest."
)
_ROW = "A preset or a TOML file that gets its own rows. Repeat it for unrelated settings."
_COLUMNS = "What to show for each theorem, such as lr,bound,height,v_init."


@Parameter(name="*", group="Picture (runs: of the least bound's optimiser, up to 8 points, T d <= 1e7)")
@dataclass(frozen=True, kw_only=True)
class Picture:
    plot: PlotFile = None
    witness: Annotated[bool, Parameter(help="Draw the level that a witness in the class reaches.")] = False
    simulate: Annotated[
        str | None,
        Parameter(
            help="Draw the quantile on this objective.", metavar="OBJECTIVE", allow_leading_hyphen=True
        ),
    ] = None
    noise: Annotated[list[str] | None, Parameter(help="Its noise, such as gaussian:1. Repeat to add.")] = None
    start: Annotated[Number, Parameter(help="Its starting point. [default: 1]")] = None


def command(
    file: SettingFile = None,
    /,
    *,
    vary: Annotated[list[str] | None, Parameter(help=_VARY, json_list=False, metavar="NAME=VALUES")] = None,
    row: Annotated[list[str] | None, Parameter(help=_ROW, json_list=False, metavar="SETTING")] = None,
    columns: Annotated[str | None, Parameter(help=_COLUMNS, metavar="NAMES")] = None,
    target: Annotated[Number, Parameter(help="Tabulate the horizon that reaches this bound.")] = None,
    parameters: Parameters = Parameters(),
    question: Question = Question(),
    format: FormatFlag = "text",
    picture: Picture = Picture(),
) -> int:
    draw = plotter(picture.plot)
    if picture != Picture() and not picture.plot:
        raise InputError("--witness, --simulate, --noise and --start add to a picture: give --plot FILE")
    if (picture.noise or picture.start) and not picture.simulate:
        raise InputError("--noise and --start describe a simulation: give --simulate OBJECTIVE")
    if not (vary or row):
        raise InputError("required but not given: --vary NAME=VALUES, or --row SETTING")
    if row and (file or parameters.preset or picture.plot):
        raise refuse("row", row[0], "cannot be combined with another setting, or with --plot")
    rows_show_progress = format != "text" and sys.stdout.isatty() and not picture.plot
    with progress_bar("table") as progress:
        cells = table(
            {name: _row(name, parameters) for name in row} if row else parameters.given(file),
            vary=_axes(vary) if vary else None,
            columns=columns or (),
            target=target,
            progress=None if rows_show_progress else progress,
            **vars(question),
        )
        if format == "text" and len(cells) > MAX_TEXT_CELLS:
            raise refuse(
                "format", format, f"holds at most {MAX_TEXT_CELLS:,} cells, not {len(cells):,}: use csv"
            )
        if picture.plot:
            from adambounds.report.plots.curves import remembered

            cells = remembered(cells)
            draw(cells, measured=_measured(cells, picture, progress))
        emit(cells, format)
    return 0


def _measured(cells: Table, picture: Picture, progress: Progress) -> list[Any]:
    if not (picture.witness or picture.simulate):
        return []
    from adambounds.experiments.beside_table import measurements
    from adambounds.problems.instance import Instance

    objective = picture.simulate
    instance = partial(Instance, objective, picture.noise, start=picture.start) if objective else None
    return list(measurements(cells, witnesses=picture.witness, instance=instance, progress=progress))


def _row(name: str, parameters: Parameters) -> Setting:
    if name.endswith(".toml") or Path(name).is_file():
        return parameters.setting(Path(name))
    return replace(parameters, preset=name).setting()


def _axes(flags: list[str]) -> dict[str, str]:
    axes: dict[str, str] = {}
    for flag in flags:
        name, equals, values = flag.partition("=")
        name = name.strip().replace("-", "_")
        if not equals:
            raise refuse("vary", flag, "must be NAME=X,Y,Z or NAME=FIRST:LAST:COUNT")
        if name in axes:
            raise refuse("vary", flag, f"{name} is varied twice")
        axes[name] = values
    return axes
