"""Which pictures each result has, and how to draw or save them."""

from __future__ import annotations

from collections.abc import Callable
from importlib import import_module
from inspect import signature
from io import BytesIO
from pathlib import Path
from pkgutil import resolve_name
from typing import TYPE_CHECKING, Any, NamedTuple

from adambounds.errors import refuse, unknown
from adambounds.files import PathLike, check_writable, write_atomically

if TYPE_CHECKING:
    from matplotlib.axes import Axes

WIDTH, HEIGHT = 6.4, 4.8  # of one picture, in inches
DPI = 150

_UNDATED: dict[str, dict[str, None]] = {
    "png": {"Software": None},
    "svg": {"Date": None},
    "pdf": {"CreationDate": None},
}
"""The formats, each with the metadata to drop so that one picture always gives the same bytes."""


class Kind(NamedTuple):
    """A function of (result, ax, **options) in this package, and what it needs of the result."""

    function: str
    needs: str = ""
    applies: Callable[[Any], Any] = lambda result: True
    height: Callable[[Any], float] = lambda result: HEIGHT


_SIMULATED = "a T small enough for the experiment to have run"

KINDS: dict[str, dict[str, Kind]] = {
    "Table": {"bound": Kind("curves:bound"), "stepsize": Kind("curves:stepsize")},
    "Explanation": {"factors": Kind("factors:factors")},
    "Runs": {
        "tail": Kind("tails:simulated"),
        "paths": Kind("dynamics:paths", "runs simulated with keep=1 or more", lambda runs: runs.trajectories),
    },
    "Witness": {"tail": Kind("tails:witnessed"), "instance": Kind("dynamics:trap")},
    "ConfidenceLimit": {
        "tail": Kind("limits:confidence"),
        "plateau": Kind("dynamics:plateau", _SIMULATED, lambda limit: limit.levels[0].measured),
    },
    "ExpectationLimit": {
        "bound": Kind("limits:expectation"),
        "quadratic": Kind("dynamics:quadratic", _SIMULATED, lambda limit: limit.stepsizes[0].quadratic),
        "staircase": Kind("dynamics:staircase", _SIMULATED, lambda limit: limit.stepsizes[0].quadratic),
    },
    "Audit": {"tightness": Kind("claims:tightness", height=lambda audit: 1.9 + 0.15 * max(len(audit), 6))},
    "Slack": {"stages": Kind("claims:stages")},
    "Fit": {"envelope": Kind("envelopes:envelope"), "profile": Kind("envelopes:profile")},
}
"""By the name of the result's class, so that one picture does not import every other's libraries."""


def plot(result: Any, ax: Axes | None = None, *, kind: str | None = None, **options: Any) -> Axes:
    """Draw ``result`` on ``ax``, or on a new pyplot figure, and return the axes.

    ``kind`` chooses among the result's pictures in ``KINDS``; the default is the first. An axis marked in
    powers of ten holds base-10 logarithms, since a bound may be far beyond the range of a float.
    """
    kinds = _kinds(result)
    kind = next(iter(kinds)) if kind is None else kind
    if kind not in kinds:
        raise unknown("kind", kind, kinds)
    if not kinds[kind].applies(result):
        raise refuse("kind", kind, f"needs {kinds[kind].needs}")
    if not isinstance(ax, library("axes").Axes | None):
        raise refuse("ax", ax, "must be matplotlib axes")
    draw = resolve_name(f"{__package__}.{kinds[kind].function}")
    for name in options.keys() - list(signature(draw).parameters)[2:]:
        raise refuse("option", name, f"does not apply to the picture {kind}")
    if ax is not None:
        draw(result, ax, **options)
        return ax
    pyplot = library("pyplot")
    figure, new = pyplot.subplots(figsize=(WIDTH, kinds[kind].height(result)), layout="constrained")
    try:
        draw(result, new, **options)
    except BaseException:
        pyplot.close(figure)  # or a notebook would show it empty
        raise
    return new


def save_plot(subject: Any, path: PathLike, **options: Any) -> None:
    """Write a PNG, SVG or PDF whole, or leave the file as it was.

    ``subject`` is a figure, axes, or a result, all of whose pictures are then drawn side by side.
    The ``options`` go to the first of them.
    """
    format, figures = checked_format(path), library("figure")
    if isinstance(subject, figures.Figure | library("axes").Axes):
        for name in options:
            raise refuse("option", name, "does not apply to a picture that is already drawn")
        figure = subject.figure
    else:
        kinds = {name: kind for name, kind in _kinds(subject).items() if kind.applies(subject)}
        if "stepsize" in kinds:
            subject = import_module(f"{__package__}.curves").remembered(subject)
        size = WIDTH * len(kinds), max(kind.height(subject) for kind in kinds.values())
        figure = figures.Figure(figsize=size, layout="constrained")
        for kind, ax in zip(kinds, figure.subplots(1, len(kinds), squeeze=False)[0], strict=True):
            plot(subject, ax, kind=kind, **options)
            options = {}
    picture = BytesIO()
    with library().rc_context({"svg.hashsalt": "adambounds"}):
        figure.figure.savefig(picture, format=format, dpi=DPI, metadata=_UNDATED[format])
    write_atomically(path, picture.getvalue())


def checked_format(path: PathLike) -> str:
    """The format that ``path`` asks for, once it is known that such a file can be written there."""
    format = Path(path).suffix.lower().removeprefix(".")
    if format not in _UNDATED:
        raise refuse("plot", path, "must end in .png, .svg or .pdf")
    check_writable("plot", path)
    return format


def library(*module: str) -> Any:
    """matplotlib, or one of its modules."""
    try:
        return import_module(".".join(["matplotlib", *module]))
    except ModuleNotFoundError:
        message = "pictures need matplotlib: install adambounds[plot]"
        raise ModuleNotFoundError(message, name="matplotlib") from None


def _kinds(result: Any) -> dict[str, Kind]:
    for kind in type(result).__mro__:
        if kind.__module__.startswith("adambounds.") and kind.__name__ in KINDS:
            return KINDS[kind.__name__]
    makers = "table, explain, simulate, witness, lower_confidence, lower_expectation, verify, slack or fit"
    raise refuse("result", type(result).__name__, f"has no picture; give what {makers} returned")
