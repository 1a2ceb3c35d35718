"""The ``--plot FILE`` flag."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from adambounds.errors import refuse

PlotFile = Annotated[
    Path | None, Parameter(help="Also draw the result, to a .png, .svg or .pdf file.", metavar="FILE")
]
Draw = Callable[..., None]


def plotter(path: Path | None) -> Draw:
    """What saves a result's pictures. Ask for it first: it refuses now what would fail after the work.

    Call it before printing, so that a closed pipe does not lose the file.
    """
    if path is None:
        return lambda result, **options: None
    from adambounds.report.plots.gallery import checked_format, require_matplotlib, save_plot

    checked_format(path)
    try:
        require_matplotlib()
    except ModuleNotFoundError as error:
        raise refuse("plot", path, str(error)) from None
    return partial(save_plot, path=path)
