import os
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Literal

from cyclopts import Parameter

from adambounds.cli.common import FormatFlag, Number, Parameters, PlotFile, emit, plotter, progress_bar, typed
from adambounds.document import Documented
from adambounds.errors import refuse
from adambounds.report.formats import Format
from adambounds.setting import PROBLEM, Setting, overridden, preset_parameters

_Words = tuple[str, ...]


def _words(help: str, is_formula: bool = False) -> Parameter:
    return Parameter(help=help, show_default=False, allow_leading_hyphen=is_formula)


@Parameter(name="*", group="Choosing among the proofs' claims")
@dataclass(frozen=True, kw_only=True)
class Selection:
    claim: Annotated[_Words, _words("Claims by id; repeat the flag, or use commas.")] = ()
    lemma: Annotated[_Words, _words("The claims of a lemma, such as C.4.")] = ()
    equation: Annotated[_Words, _words("The claims of an equation, such as 38.")] = ()
    kind: Annotated[
        _Words, _words("Only: algebraic, ledger, objective, pathwise, conditional, probabilistic, assembly.")
    ] = ()


@Parameter(name="*", group="Your own lemma (with --T, --d, --beta1, --eps, --v-init, --alpha-bar)")
@dataclass(frozen=True, kw_only=True)
class OwnLemma:
    inequality: Annotated[_Words, _words("The claim, such as 'abs(lam*m) <= alpha_bar'.", True)] = ()
    assume: Annotated[_Words, _words("A hypothesis, such as '0 <= a <= 1'; repeat the flag.", True)] = ()
    optimiser: Annotated[
        str | None,
        Parameter(alias="--optimizer", help="adam, adamw, amsgrad, rmsprop or sgd. [default: Algorithm 1]"),
    ] = None
    beta2: Annotated[Number, Parameter(help="Fix beta2. [default: any, or for Algorithm 1, 1 - 1/T]")] = None
    over: Annotated[
        str | None, Parameter(help="runs, split, step, tree or objective. [default: the one that it names]")
    ] = None
    steps: Annotated[Number, Parameter(help="The longest run to search. [default: 1e5]")] = None
    decades: Annotated[Number, Parameter(help="Search sizes from 10^-X to 10^X. [default: 12]")] = None


@Parameter(name="*", group="Your own run (with --T, --beta1, --eps and --v-init)")
@dataclass(frozen=True, kw_only=True)
class OwnRun:
    gradients: Annotated[
        Path | None, Parameter(help="Check the pathwise claims on this CSV or .npy file, a row a step.")
    ] = None
    alpha_bar: Annotated[Number, Parameter(help="The prefactor of the run. [default: 1]")] = None
    header: Annotated[
        bool | None, Parameter(help="Whether the first row holds names, if unclear.", negative="--no-header")
    ] = None
    decimal: Annotated[Literal["point", "comma"] | None, Parameter(help="The mark, if unclear.")] = None


@Parameter(name="*", group="Your own objective (with --L0, --Lp, --p and --d)")
@dataclass(frozen=True, kw_only=True)
class OwnObjective:
    objective: Annotated[
        str | None, Parameter(help="Check Lemmas C.1 to C.3 on this formula.", allow_leading_hyphen=True)
    ] = None
    f_star: Annotated[Number, Parameter(help="Its infimum, where that cannot be proved.")] = None


@Parameter(name="*", group="Every search (not --slack, nor a certificate)")
@dataclass(frozen=True, kw_only=True)
class Search:
    seed: Annotated[Number, Parameter(help="Of the search. [default: 0]")] = None
    effort: Annotated[Number, Parameter(help="Scales the length of each search. [default: 1]")] = None
    shrink: Annotated[Number, Parameter(help="Multiply each right side, to see a check fail.")] = None
    details: Annotated[
        bool | None, Parameter(help="Show every inequality and its tightest input.", negative="")
    ] = None


def command(
    *what: Annotated[
        str,
        Parameter(
            help="Claims by id, equation, lemma, kind or theorem (eq26c, 38, C.4, ledger, sharp); all by "
            "default. Or one file: a saved certificate, or with --slack a setting."
        ),
    ],
    selection: Selection = Selection(),
    own_lemma: OwnLemma = OwnLemma(),
    own_run: OwnRun = OwnRun(),
    own_objective: OwnObjective = OwnObjective(),
    search: Search = Search(),
    slack: Annotated[
        bool,
        Parameter(
            help="Show where the paper's bound loses its orders of magnitude. It takes every flag under "
            "Setting; each other mode takes only those in its heading."
        ),
    ] = False,
    parameters: Parameters = Parameters(),
    format: FormatFlag = "text",
    plot: PlotFile = None,
) -> int:
    draw = plotter(plot)
    given: dict[str, Any] = {name: _split(texts) for name, texts in typed(selection).items()}
    given |= typed(own_lemma, own_run, own_objective, search)

    if slack or any(map(_is_file, what)):
        if not slack:
            given |= parameters.given() | ({"plot": plot} if plot else {})
        if extras := given | ({"argument": what[1]} if what[1:] else {}):
            raise refuse(
                *next(iter(extras.items())), f"does not apply to {'--slack' if slack else 'a certificate'}"
            )
        file = Path(what[0]) if what else None
        if file and file.suffix.lower() == ".toml" and not slack:
            raise refuse(
                "file", file, "a setting needs --slack; a certificate comes from bound --certificate"
            )
        if not slack:
            return _recheck(Path(what[0]), format)
        draw(stages := _slack(file, parameters))
        emit(stages, format)
        return 0

    from adambounds.audit.verify import verify

    selectors = _split(what) + given.pop("claim", []) + given.pop("lemma", []) + given.pop("equation", [])
    with progress_bar("claims") as progress:
        audit = verify(selectors, **given, **parameters.given(), progress=progress)
    draw(audit)
    emit(audit, format)
    return 0 if audit.passed else 1


def _split(texts: _Words) -> list[str]:
    return [word for text in texts for word in text.split(",")]


def _is_file(word: str) -> bool:
    return word.lower().endswith((".json", ".toml")) or "/" in word or os.path.isfile(word)


def _recheck(file: Path, format: Format) -> int:
    from adambounds.theorems.recheck import load_certificate, recheck

    result = recheck(load_certificate(file))
    emit(result, format)
    return 0 if result.accepted else 1


def _slack(file: Path | None, parameters: Parameters) -> Documented:
    """Of the quadratic preset, unless a file, a preset or a problem's own constants are given."""
    from adambounds.audit.slack import slack

    given = parameters.given(file)
    if not given.keys() & set(PROBLEM):
        given = overridden(preset_parameters("quadratic"), given)
    return slack(Setting(**given))
