"""Which pictures each result has, and how to draw or save them."""

from __future__ import annotations

from collections.abc import Callable
from importlib.util import find_spec
from inspect import signature
from io import BytesIO
from pathlib import Path
from typing import TYPE_CHECKING, Any

from adambounds.document import Documented
from adambounds.errors import one_of, refuse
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

_KEPT, _RUN = "runs simulated with keep=1 or more", "a T small enough for the experiment to have run"
_NEEDS: dict[str, tuple[str, Callable[[Any], object]]] = {
    "paths": (_KEPT, lambda runs: runs.trajectories),
    "loss": (_KEPT, lambda runs: runs.trajectories),
    "losses": ("an objective or data to run on", lambda comparison: comparison.defaults.runs),
    "plateau": (_RUN, lambda limit: limit.paths),
    "quadratic": (_RUN, lambda limit: limit.quadratics),
    "staircase": (_RUN, lambda limit: limit.staircases),
}
"""The kinds that not every result can draw: what each needs, and how to find it."""


def _kinds(result: object) -> dict[str, Callable[..., float | None]]:
    """Functions of (result, ax, **options), the default first. One may return the height that it needs.

    Classes go by name, so that no picture imports every result's libraries.
    """
    from adambounds.report.plots import bars, curves, dynamics, envelopes, tails

    by_class: dict[str, dict[str, Any]] = {
        "Table": {"bound": curves.bound, "stepsize": curves.stepsize},
        "Explanation": {"factors": bars.factors},
        "Comparison": {"guarantees": bars.guarantees, "losses": dynamics.losses},
        "Audit": {"tightness": bars.tightness},
        "Slack": {"stages": bars.stages},
        "Fit": {"envelope": envelopes.envelope, "profile": envelopes.profile},
        "Runs": {"tail": tails.simulated, "paths": dynamics.paths, "loss": dynamics.loss},
        "Witness": {"tail": tails.witnessed, "instance": dynamics.trap},
        "ConfidenceLimit": {"tail": tails.confidence, "plateau": dynamics.plateau},
        "ExpectationLimit": {
            "bound": tails.expectation,
            "quadratic": dynamics.quadratic,
            "staircase": dynamics.staircase,
        },
    }
    for each in type(result).__mro__:
        if each.__module__.startswith("adambounds.") and each.__name__ in by_class:
            return by_class[each.__name__]
    makers = "table, explain, compare, simulate, witness, a lower bound, verify, slack or fit"
    raise refuse("result", type(result).__name__, f"has no picture; give what {makers} returned")


def _can_draw(result: object, kind: str) -> bool:
    return kind not in _NEEDS or bool(_NEEDS[kind][1](result))


def plot(result: Documented, ax: Axes | None = None, *, kind: str | None = None, **options: Any) -> Axes:
    """Draw ``result`` on ``ax``, or on a new pyplot figure, and return the axes.

    ``kind`` chooses among the result's pictures; the default is the first. An axis marked in powers of ten
    holds base-10 logarithms, since a bound may be far beyond the range of a float.
    """
    require_matplotlib()
    from matplotlib.axes import Axes

    kinds = _kinds(result)
    kind = next(iter(kinds)) if kind is None else kind
    one_of("kind", kind, kinds)
    if not _can_draw(result, kind):
        raise refuse("kind", kind, f"needs {_NEEDS[kind][0]}")
    if not isinstance(ax, Axes | None):
        raise refuse("ax", ax, "must be matplotlib axes")
    if ax is not None:
        _draw(result, ax, kind, options)
        return ax
    from matplotlib import pyplot

    figure = pyplot.figure(layout="constrained")
    try:
        return _side_by_side(result, figure, [kind], options).axes[0]
    except BaseException:
        pyplot.close(figure)  # or a notebook would show it empty
        raise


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
        kinds = [kind for kind in _kinds(subject) if _can_draw(subject, kind)]
        subject = _side_by_side(subject, Figure(layout="constrained"), kinds, options)
    elif options:
        raise refuse("option", min(options), "does not apply to a picture that is already drawn")
    picture = BytesIO()
    with rc_context({"svg.hashsalt": "adambounds", "pdf.fonttype": 42}):  # journals refuse Type 3 fonts
        subject.figure.figure.savefig(picture, format=format, dpi=DPI, metadata=_UNDATED[format])
    write_atomically(path, picture.getvalue())


def _side_by_side(result: Any, figure: Figure, kinds: list[str], options: dict[str, Any]) -> Figure:
    if "stepsize" in kinds:
        from adambounds.report.plots.curves import remembered

        result = remembered(result)
    heights = []
    for kind, ax in zip(kinds, figure.subplots(1, len(kinds), squeeze=False)[0], strict=True):
        heights.append(_draw(result, ax, kind, options))
        options = {}
    figure.set_size_inches(WIDTH * len(kinds), max(heights))
    return figure


def _draw(result: object, ax: Axes, kind: str, options: dict[str, Any]) -> float:
    """Returns the height that the picture needs."""
    from matplotlib import rc_context

    from adambounds.report.plots.style import raised

    draw = _kinds(result)[kind]
    if extra := options.keys() - list(signature(draw).parameters)[2:]:
        raise refuse("option", min(extra), f"does not apply to the picture {kind}")
    with rc_context({"text.usetex": False}):  # a user's text must not reach TeX
        return (draw(result, ax, **options) or HEIGHT) + raised(ax)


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
