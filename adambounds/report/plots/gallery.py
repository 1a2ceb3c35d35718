"""Which pictures each result has, and how to draw or save them."""

from __future__ import annotations

from collections.abc import Callable
from importlib.util import find_spec
from inspect import signature
from io import BytesIO
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from adambounds.document import Documented
from adambounds.errors import refuse, unknown
from adambounds.files import PathLike, check_writable, expect_path, write_atomically

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

WIDTH, HEIGHT = 6.4, 4.8  # of one picture, in inches
DPI = 150

_UNDATED: dict[str, dict[str, None]] = {
    "png": {"Software": None},
    "svg": {"Date": None},
    "pdf": {"CreationDate": None},
}
"""The formats, each with the metadata to drop so that one picture always gives the same bytes."""


class Kind(NamedTuple):
    """A function of (result, ax, **options). ``lacks`` is what the result would need for it."""

    draw: Callable[..., None]
    lacks: str = ""
    height: float = HEIGHT


def kinds_of(result: Any) -> dict[str, Kind]:
    """A result's pictures, with the default first. One picture does not import every other's libraries."""
    classes = {kind.__name__ for kind in type(result).__mro__ if kind.__module__.startswith("adambounds.")}
    if "Table" in classes:
        from adambounds.report.plots import curves

        return {"bound": Kind(curves.bound), "stepsize": Kind(curves.stepsize)}
    if "Explanation" in classes:
        from adambounds.report.plots import factors

        return {"factors": Kind(factors.factors, height=factors.height(result))}
    if "Comparison" in classes:
        from adambounds.report.plots import comparison

        lacks = "" if any(entry.runs for entry in result) else "an objective or data to run on"
        guarantees = Kind(comparison.guarantees, height=comparison.height(result))
        return {"guarantees": guarantees, "losses": Kind(comparison.losses, lacks)}
    if classes & {"Audit", "Slack"}:
        from adambounds.report.plots import claims

        if "Slack" in classes:
            return {"stages": Kind(claims.stages)}
        return {"tightness": Kind(claims.tightness, height=1.9 + 0.15 * max(len(result), 6))}
    if "Fit" in classes:
        from adambounds.report.plots import envelopes

        return {"envelope": Kind(envelopes.envelope), "profile": Kind(envelopes.profile)}
    if classes & {"Runs", "Witness", "ConfidenceLimit", "ExpectationLimit"}:
        return _kinds_of_experiment(result, classes)
    makers = "table, explain, compare, simulate, witness, a lower bound, verify, slack or fit"
    raise refuse("result", type(result).__name__, f"has no picture; give what {makers} returned")


def _kinds_of_experiment(result: Any, classes: set[str]) -> dict[str, Kind]:
    from adambounds.report.plots import dynamics, limits, tails

    too_long = "a T small enough for the experiment to have run"
    if "Runs" in classes:
        lacks = "" if result.trajectories else "runs simulated with keep=1 or more"
        along = {"paths": Kind(dynamics.paths, lacks), "loss": Kind(dynamics.loss, lacks)}
        return {"tail": Kind(tails.simulated), **along}
    if "Witness" in classes:
        return {"tail": Kind(tails.witnessed), "instance": Kind(dynamics.trap)}
    if "ConfidenceLimit" in classes:
        lacks = "" if result.levels[0].measured else too_long
        return {"tail": Kind(limits.confidence), "plateau": Kind(dynamics.plateau, lacks)}
    lacks = "" if result.stepsizes[0].quadratic else too_long
    return {
        "bound": Kind(limits.expectation),
        "quadratic": Kind(dynamics.quadratic, lacks),
        "staircase": Kind(dynamics.staircase, lacks),
    }


def plot(result: Documented, ax: Axes | None = None, *, kind: str | None = None, **options: Any) -> Axes:
    """Draw ``result`` on ``ax``, or on a new pyplot figure, and return the axes.

    ``kind`` chooses among the result's pictures; the default is the first. An axis marked in powers of ten
    holds base-10 logarithms, since a bound may be far beyond the range of a float.
    """
    require_matplotlib()
    from matplotlib import rc_context
    from matplotlib.axes import Axes

    kinds = kinds_of(result)
    kind = next(iter(kinds)) if kind is None else kind
    if kind not in list(kinds):
        raise unknown("kind", kind, kinds)
    if kinds[kind].lacks:
        raise refuse("kind", kind, f"needs {kinds[kind].lacks}")
    if not isinstance(ax, Axes | None):
        raise refuse("ax", ax, "must be matplotlib axes")
    if extra := options.keys() - list(signature(kinds[kind].draw).parameters)[2:]:
        raise refuse("option", min(extra), f"does not apply to the picture {kind}")
    draw = rc_context({"text.usetex": False})(kinds[kind].draw)  # a user's text must not reach TeX
    if ax is not None:
        draw(result, ax, **options)
        return ax
    from matplotlib import pyplot

    figure, new = pyplot.subplots(figsize=(WIDTH, kinds[kind].height), layout="constrained")
    try:
        draw(result, new, **options)
    except BaseException:
        pyplot.close(figure)  # or a notebook would show it empty
        raise
    _make_room(figure)
    return new


def save_plot(subject: Documented | Figure | Axes, path: PathLike, **options: Any) -> None:
    """Write a PNG, SVG or PDF whole, or leave the file as it was.

    ``subject`` is a figure, axes, or a result, all of whose pictures are then drawn side by side.
    The ``options`` go to the first of them.
    """
    format = checked_format(path)
    require_matplotlib()
    from matplotlib import rc_context
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

    if not isinstance(subject, Figure | Axes):
        subject = _side_by_side(subject, Figure(layout="constrained"), options)
    elif options:
        raise refuse("option", min(options), "does not apply to a picture that is already drawn")
    picture = BytesIO()
    with rc_context({"svg.hashsalt": "adambounds", "pdf.fonttype": 42}):  # journals refuse Type 3 fonts
        subject.figure.figure.savefig(picture, format=format, dpi=DPI, metadata=_UNDATED[format])
    write_atomically(path, picture.getvalue())


def _side_by_side(result: Any, figure: Figure, options: dict[str, Any]) -> Figure:
    kinds = {name: kind for name, kind in kinds_of(result).items() if not kind.lacks}
    if "stepsize" in kinds:
        from adambounds.report.plots.curves import remembered

        result = remembered(result)
    figure.set_size_inches(WIDTH * len(kinds), max(kind.height for kind in kinds.values()))
    for kind, ax in zip(kinds, figure.subplots(1, len(kinds), squeeze=False)[0], strict=True):
        plot(result, ax, kind=kind, **options)
        options = {}
    _make_room(figure)
    return figure


def _make_room(figure: Figure) -> None:
    from adambounds.report.plots.style import raised

    figure.set_figheight(figure.get_figheight() + max(map(raised, figure.axes)))


def checked_format(path: PathLike) -> str:
    """The format that ``path`` asks for, once it is known that such a file can be written there."""
    expect_path("plot", path)
    format = Path(path).suffix.lower().removeprefix(".")
    if format not in _UNDATED:
        raise refuse("plot", path, "must end in .png, .svg or .pdf")
    check_writable("plot", path)
    return format


def require_matplotlib() -> None:
    if find_spec("matplotlib") is None:
        raise ModuleNotFoundError("pictures need matplotlib: install adambounds[plot]", name="matplotlib")
