"""What the commands share: the flags of a setting, printing, drawing and progress."""

import os
import shutil
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Annotated, Any

from cyclopts import Parameter

from adambounds.cli.usage import ONE_VALUE, has_value
from adambounds.document import WIDTH, Documented, Paragraph, Progress, printable
from adambounds.errors import InputError, refuse
from adambounds.files import check_writable
from adambounds.parameters import PARAMETERS, REQUIRED
from adambounds.report.formats import Format, lines
from adambounds.setting import PRESETS, Setting, file_parameters, overridden, preset_parameters
from adambounds.theorems.registry import THEOREMS
from adambounds.theorems.request import DIGITS, Criterion

Number = Annotated[str | None, Parameter(allow_leading_hyphen=True, metavar="X", validator=has_value)]
"""A flag that holds a numeral, read exactly."""

Name = Annotated[str | None, Parameter(metavar="NAME", validator=has_value)]
SettingFile = Annotated[Path | None, Parameter(help="A TOML setting. Flags override it.")]
FormatFlag = Annotated[Format, Parameter(help="The form of the output.")]
PlotFile = Annotated[
    Path | None, Parameter(help="Also draw the result, to a .png, .svg or .pdf file.", metavar="FILE")
]
Draw = Callable[..., None]


def _flag(name: str) -> Parameter:
    spec = PARAMETERS[name]
    default = f" [default: {spec.default}]" if spec.default else ""
    return Parameter(help=f"{spec.meaning[0].upper()}{spec.meaning[1:]}.{default}")


@Parameter(name="*", group="Setting (numerals are exact: 0.1, 1e-400, 2/3, 2^-100)")
@dataclass(frozen=True, kw_only=True)
class Parameters:
    """The flags of a setting. A command takes the file itself, as ``file: SettingFile = None, /``."""

    preset: Annotated[Name, Parameter(help=f"Start from one of: {', '.join(PRESETS)}.")] = None
    L: Annotated[Number, Parameter(help="For an L-smooth function, in place of L0, Lp and p.")] = None
    L0: Annotated[Number, _flag("L0")] = None
    Lp: Annotated[Number, _flag("Lp")] = None
    p: Annotated[Number, _flag("p")] = None
    A: Annotated[Number, _flag("A")] = None
    B: Annotated[Number, _flag("B")] = None
    C: Annotated[Number, _flag("C")] = None
    rho1: Annotated[Number, _flag("rho1")] = None
    rho2: Annotated[Number, _flag("rho2")] = None
    gap: Annotated[Number, _flag("gap")] = None
    grad_norm: Annotated[Number, _flag("grad_norm")] = None
    d: Annotated[Number, _flag("d")] = None
    beta1: Annotated[Number, _flag("beta1")] = None
    eps: Annotated[Number, _flag("eps")] = None
    v_init: Annotated[Number, _flag("v_init")] = None
    T: Annotated[Number, _flag("T")] = None
    delta: Annotated[Number, _flag("delta")] = None
    C_coord: Annotated[Number, _flag("C_coord")] = None
    C4: Annotated[Number, _flag("C4")] = None
    G_coord: Annotated[Number, _flag("G_coord")] = None
    G_sample: Annotated[Number, _flag("G_sample")] = None
    G_slope: Annotated[Number, _flag("G_slope")] = None
    ridge: Annotated[Number, _flag("ridge")] = None

    def given(self, file: Path | None = None) -> dict[str, Any]:
        """What the user gave: the preset, then the file, then the flags."""
        if file and not (file.suffix == ".toml" or os.path.exists(file)):
            hint = f"write --preset {file}" if str(file) in PRESETS else ONE_VALUE
            raise refuse("file", file, f"does not exist; {hint}")
        flags = {name: value for name in ("L", *PARAMETERS) if (value := getattr(self, name)) is not None}
        preset = {} if self.preset is None else preset_parameters(self.preset)
        stored = file_parameters(file) if file else {}
        filled = overridden(stored, {name: value for name, value in preset.items() if name not in stored})
        return overridden(filled, flags)

    def setting(self, file: Path | None = None) -> Setting:
        if not (file or self.given()):
            flags = " ".join(f"--{name}" for name in REQUIRED)
            raise InputError(f"no setting was given: use a TOML file, --preset smooth, or the flags {flags}")
        return Setting(**self.given(file))


def _by_theorem(attribute: str) -> str:
    listed = {name: getattr(theorem, attribute) for name, theorem in THEOREMS.items()}
    return "; ".join(f"{', '.join(words)} for {name}" for name, words in listed.items() if words)


THEOREM_NAMES = f"{', '.join(THEOREMS)} or all"
_ROUTE = f"One proof alone: {_by_theorem('routes')}. [default: best]"
_TUNE = f"Let the theorem choose any of: {_by_theorem('tunable')}."


@Parameter(name="*", group="Question")
@dataclass(frozen=True, kw_only=True)
class Question:
    """The options of ``bound``."""

    theorem: Annotated[Name, Parameter(help=f"{THEOREM_NAMES}. [default: those for Algorithm 1]")] = None
    alpha_bar: Annotated[Number, Parameter(help="For Algorithm 1: your own lr sqrt(T).")] = None
    lr: Annotated[Number, Parameter(help="Your own learning rate.")] = None
    beta2: Annotated[Number, Parameter(help="For stock Adam. [default: 0.999]")] = None
    schedule: Annotated[
        Name, Parameter(help="For stock Adam: warmup:STEPS or cosine[:STEPS]. [default: constant]")
    ] = None
    criterion: Annotated[
        Criterion | None, Parameter(help="In which sense the bound holds. [default: the theorem's first]")
    ] = None
    statistic: Annotated[
        Name, Parameter(help="What to bound, such as mean_square. [default: the theorem's first]")
    ] = None
    A_tail: Annotated[
        Number, Parameter(help="In expectation: the exponent in (19). [default: 1 + 2/(1 - p)]")
    ] = None
    route: Annotated[Name, Parameter(help=_ROUTE)] = None
    tune: Annotated[str, Parameter(help=_TUNE, show_default=False, metavar="NAMES")] = ""
    digits: Annotated[str, Parameter(help="Significant digits to certify.", metavar="N")] = str(DIGITS)


def typed(*groups: object) -> dict[str, Any]:
    """Those flags of the groups that the user gave."""
    return {name: value for group in groups for name, value in vars(group).items() if value not in (None, ())}


def emit(result: Documented, format: Format = "text") -> None:
    """Print a result, wrapping text to the terminal. CSV has no place for labels, so they go to stderr."""
    sys.stdout.writelines(f"{line}\n" for line in lines(result, format, terminal_width()))
    if format == "csv":
        sys.stdout.flush()
        for block in result.blocks():
            if isinstance(block, Paragraph):
                remark(block.text)


def remark(text: str) -> None:
    print(printable(text), file=sys.stderr)


def check_output(name: str, path: Path | None, **inputs: Path | None) -> None:
    """Refuse, before the work, a file that cannot be written or that the command reads."""
    if path is None:
        return
    check_writable(name, path)
    for kind, file in inputs.items():
        if file and os.path.exists(file) and path.exists() and path.samefile(file):
            raise refuse(name, path, f"must not be the {kind} file, which would be lost")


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


def terminal_width() -> int:
    return shutil.get_terminal_size((WIDTH, 24)).columns


@contextmanager
def progress_bar(label: str) -> Iterator[Progress]:
    """Progress on stderr once the work proves long: a bar on a terminal, or else a line now and then."""
    due = time.monotonic() + 1
    bar: Any = None

    def report(done: int, total: int) -> None:
        nonlocal due, bar
        now = time.monotonic()
        if done >= total:  # a bar that is still there would erase what is printed next
            stack.close()
            bar = None
            return
        if now < due:
            return
        if not sys.stderr.isatty():
            print(f"{label}: {done:,} of {total:,}", file=sys.stderr)
            due = now + 5
            return
        if bar is None:
            from rich.console import Console
            from rich.progress import Progress as Bar

            bar = stack.enter_context(
                Bar(console=Console(stderr=True), transient=True, redirect_stdout=False)
            )
            bar.add_task(label)
        bar.update(bar.task_ids[0], completed=done, total=total)
        due = now + 0.1

    with ExitStack() as stack:
        yield report
