import sys
from typing import Annotated

from cyclopts import Parameter

from adambounds.bounds.tables import table
from adambounds.cli.common import (
    NO_PARAMETERS,
    PLAIN_QUESTION,
    FormatFlag,
    Number,
    Parameters,
    Question,
    SettingFile,
    emit,
    progress_bar,
)
from adambounds.cli.plotting import PlotFile, plotter
from adambounds.errors import refuse

MAX_TEXT_CELLS = 200_000
_VARY = "NAME=X,Y,Z or the log range NAME=FIRST:LAST:COUNT. Repeat it for a grid; the last runs fastest."


def command(
    file: SettingFile = None,
    /,
    *,
    vary: Annotated[list[str], Parameter(help=_VARY, json_list=False)],
    target: Annotated[Number, Parameter(help="Tabulate the horizon that reaches this bound.")] = None,
    parameters: Parameters = NO_PARAMETERS,
    question: Question = PLAIN_QUESTION,
    format: FormatFlag = "text",
    plot: PlotFile = None,
) -> int:
    draw = plotter(plot)
    with progress_bar("table") as progress:
        cells = table(
            parameters.given(file), vary=_axes(vary), target=target, progress=progress, **vars(question)
        )
        if format == "text" and len(cells) > MAX_TEXT_CELLS:
            raise refuse(
                "format", format, f"holds at most {MAX_TEXT_CELLS:,} cells, not {len(cells):,}: use csv"
            )
        if plot:
            from adambounds.report.plots.curves import remembered

            draw(cells := remembered(cells))
        emit(cells, format)
    if format == "csv":  # a CSV file has no place for a caption
        print(*cells.caption(), sep="\n", file=sys.stderr)
    return 0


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
