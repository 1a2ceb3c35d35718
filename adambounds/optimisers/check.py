"""Whether a real optimiser's settings meet the theorems' hypotheses, and the nearest ones that do."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal, NamedTuple

from adambounds.arithmetic.exact import Exact, Numeral, exact, integer, nonnegative, positive
from adambounds.bounds.questions import bound
from adambounds.document import Block, Documented, Grid, Paragraph
from adambounds.errors import InputError, refuse
from adambounds.optimisers.presets import MAX_DISTORTION, dtype_objection, torch_storage, trained
from adambounds.setting import Setting, read_parameter
from adambounds.theorems.result import Result
from adambounds.version import __version__

MAX_STEPS = 10**30


class Verdict(NamedTuple):
    hypothesis: str
    status: Literal["holds", "fails", "undecided"]
    reason: str


def _verdict(hypothesis: str, objection: str | bool) -> Verdict:
    return Verdict(hypothesis, "fails" if objection else "holds", str(objection or ""))


class Hyperparameters(NamedTuple):
    lr: Exact
    beta1: Exact
    beta2: Exact
    eps: Exact
    v_init: Exact
    bias_correction: bool
    weight_decay: Exact
    amsgrad: bool
    steps: int

    @property
    def T(self) -> int:
        """Algorithm 1 takes T - 1 steps, and one more changes nothing bounded, so both readings count."""
        return self.steps + 1 if self.suits(self.steps + 1) and not self.suits(self.steps) else self.steps

    def suits(self, T: int) -> bool:
        """Whether beta2 is 1 - 1/T, exactly or as the nearest float64, where that is near enough."""
        wanted = exact(f"{T - 1}/{T}")
        return self.beta2 == wanted or (T * 2**-53 <= MAX_DISTORTION and self.beta2 == 1 - 1 / T)


@dataclass(frozen=True, repr=False, eq=False)
class Coverage(Documented):
    """A verdict on each hypothesis. Only if all hold is ``result`` a guarantee for this optimiser."""

    given: Hyperparameters
    setting: Setting | None
    verdicts: tuple[Verdict, ...]
    _as_algorithm: Result | None  # for Algorithm 1 with the given lr, beta1, eps and v_init

    @property
    def covered(self) -> bool:
        return all(verdict.status == "holds" for verdict in self.verdicts)

    @property
    def result(self) -> Result | None:
        return self._as_algorithm if self.covered else None

    @cached_property
    def nearest(self) -> Result | None:
        """The covered settings with the fewest changes: v_init gives way before lr does."""
        if self._as_algorithm and self._as_algorithm.guaranteed:
            return self._as_algorithm
        return self._tuned("v_init", lr=self.given.lr) or self.best

    @cached_property
    def best(self) -> Result | None:
        """The covered settings with the least bound."""
        return self._tuned("v_init") or self._tuned("v_init,beta1")

    def _tuned(self, names: str, lr: Exact | None = None) -> Result | None:
        result = self.setting and bound(self.setting, theorem="sharp", tune=names, lr=lr)
        return result if result and result.guaranteed else None

    def _columns(self) -> dict[str, dict[str, str]]:
        x, T = self.given, max(self.given.T, 10)
        yours = {name: _word(value) for name, value in x._asdict().items() if name != "steps"}
        needed = yours | {
            "beta2": f"1 - 1/{exact(T)}",
            "bias_correction": "no",
            "weight_decay": "0",
            "amsgrad": "no",
        }
        columns = {"yours": yours | {"bound": str(self.result.text("bound")) if self.result else "-"}}
        for title, result in {"nearest covered": self.nearest, "best covered": self.best}.items():
            if result:
                chosen = {name: str(result.setting.values[name]) for name in ("beta1", "eps", "v_init")}
                found = {"lr": result.text("alpha"), "beta2": result.beta2, "bound": result.text("bound")}
                columns[title] = needed | chosen | {name: str(text) for name, text in found.items()}
        if len(columns) == 1:
            unknown = {name: "above 0" for name in ("eps", "v_init") if not getattr(x, name)}
            columns["needed"] = needed | unknown | {"lr": "depends on the problem", "bound": "-"}
        return columns

    def as_dict(self) -> dict[str, Any]:
        return {
            "version": __version__,
            "inputs": self.setting and {**self.setting.as_dict(), "source": self.setting.source},
            "steps": str(self.given.steps),
            "covered": self.covered,
            "hypotheses": [verdict._asdict() for verdict in self.verdicts],
            "settings": self._columns(),
            "label": self.nearest and self.nearest.label,
        }

    def blocks(self) -> list[Block]:
        columns, fitted = self._columns(), self.setting and self.setting.source == "fitted"
        rows = [
            (
                "estimate" if fitted and name == "bound" else name,
                *(column[name] for column in columns.values()),
            )
            for name in columns["yours"]
        ]
        headline = "Not covered: no theorem here applies to this optimiser."
        if self.covered:
            headline = "Covered, if the fitted constants hold." if fitted else "Covered."
        elif all(verdict.status != "fails" for verdict in self.verdicts):
            headline = "Undecided: no hypothesis fails, but not all could be checked."
        blocks: list[Block] = [
            Paragraph(headline),
            Grid(("hypothesis", "status", "why"), self.verdicts),
            Grid(("", *columns), rows),
        ]
        if self.nearest:
            claim = (
                f"A bound is on the mean squared gradient norm over T = {self.nearest.T} iterates, and holds "
                f"with probability at least 1 - {self.nearest.setting.delta} for the settings in its own "
                "column only."
            )
            blocks += [Paragraph(claim), Paragraph(f"Nearest covered, {self.nearest.verdict()}")]
        return blocks

    def __repr__(self) -> str:
        unmet = [f"{v.hypothesis} ({v.status})" for v in self.verdicts if v.status != "holds"]
        return f"<not covered: {', '.join(unmet)}>" if unmet else f"<covered: {self.result!r}>"


def _word(value: object) -> str:
    return ("no", "yes")[value] if isinstance(value, bool) else str(value)


def check(
    setting: Setting | None = None,
    *,
    lr: Numeral = "1e-3",
    betas: Sequence[Numeral] = ("0.9", "0.999"),
    eps: Numeral = "1e-8",
    steps: Numeral | None = None,
    v_init: Numeral = 0,
    bias_correction: bool = True,
    weight_decay: Numeral = 0,
    amsgrad: bool = False,
) -> Coverage:
    """Judge an Adam whose defaults are those of the stock optimiser, which is not covered.

    ``setting`` brings the problem's constants, delta and a default for ``steps``; without it the stepsize
    stays undecided. Its own beta1, eps and v_init are not taken for the optimiser's.

    >>> check(steps=1000)
    <not covered: v_init > 0 (fails), no bias correction (fails), stepsize (undecided)>
    """
    if not isinstance(setting, Setting | None):
        raise refuse("setting", setting, "must be a Setting; for a live optimiser, call check_optimiser")
    if (steps := setting.T if steps is None and setting else steps) is None:
        raise InputError("required but not given: steps (the length of the run)")
    if isinstance(betas, str) or not hasattr(betas, "__len__") or len(betas) != 2:
        raise refuse("betas", betas, "must be two numbers, beta1 and beta2")
    if not 0 <= (beta2 := exact(betas[1], "beta2")) < 1:
        raise refuse("beta2", betas[1], "must be at least 0 and below 1")
    x = Hyperparameters(
        positive(lr, "lr"),
        read_parameter("beta1", betas[0]),
        beta2,
        nonnegative(eps, "eps"),
        nonnegative(v_init, "v_init"),
        bool(bias_correction),
        nonnegative(weight_decay, "weight_decay"),
        bool(amsgrad),
        integer(steps, "steps", 1, MAX_STEPS),
    )
    if setting:
        setting = setting.replace(T=max(x.T, 10), beta1=x.beta1, eps=x.eps or None, v_init=x.v_init or None)
    result = bound(setting, lr=x.lr).best if setting and x.v_init and x.eps and x.T >= 10 else None
    if result:
        stepsize = _verdict("stepsize", not result.guaranteed and result.reason)
    else:
        need = "T >= 10, eps > 0 and v_init > 0" if setting else "the problem's constants"
        stepsize = Verdict("stepsize", "undecided", f"can be judged only with {need}")
    return Coverage(x, setting, (*_algorithm(x), stepsize), result)


def _algorithm(x: Hyperparameters) -> Iterator[Verdict]:
    memory = f"{1 / (1 - float(x.beta2)):.6g}" if float(x.beta2) < 1 else "over 1e16"
    yield _verdict("T >= 10", x.T < 10 and f"the run has {x.steps} steps")
    yield _verdict("beta2 = 1 - 1/T", not x.suits(x.T) and f"{x.beta2} suits T = {memory}, not {exact(x.T)}")
    yield _verdict("v_init > 0", not x.v_init and "the second moment starts at 0")
    yield _verdict("eps > 0", not x.eps and "eps is 0")
    yield _verdict("no bias correction", x.bias_correction and "the moments are divided by 1 - beta^t")
    yield _verdict(
        "no weight decay", bool(x.weight_decay) and "put the penalty in the loss and its constants"
    )
    yield _verdict("no AMSGrad", x.amsgrad and "the running maximum of v makes another algorithm")


def check_optimiser(
    optimiser: Any, setting: Setting | None = None, *, steps: Numeral | None = None
) -> Coverage:
    """``check`` for a ``torch.optim.Adam`` or ``AdamW`` before its first step. It is only read."""
    if type(optimiser).__module__ not in ("torch.optim.adam", "torch.optim.adamw"):
        kind = type(optimiser).__name__
        raise refuse(
            "optimiser", kind, "must be torch.optim.Adam or AdamW itself: a subclass may step otherwise"
        )
    names = ("lr", "betas", "eps", "weight_decay", "amsgrad")
    groups = [{name: _plain(group[name]) for name in names} for group in optimiser.param_groups]
    tensors = trained([t for group in optimiser.param_groups for t in group["params"] if t.numel()])
    if not tensors or not all(tensor.is_floating_point() for tensor in tensors):
        raise InputError("the optimiser must have real floating-point parameters")
    states = [optimiser.state.get(tensor, {}) for tensor in tensors]
    seconds = {float(end) for state in states for end in (state["exp_avg_sq"].aminmax() if state else (0,))}
    count = min(float(state.get("step", 0)) for state in states)
    corrected = any(1 - beta ** (count + 1) != 1 for beta in groups[0]["betas"])
    found = check(setting, steps=steps, v_init=min(seconds), bias_correction=corrected, **groups[0])

    def any_group(name: str) -> bool:
        return any(group.get(name) for group in optimiser.param_groups)

    size, T = sum(tensor.numel() for tensor in tensors), exact(found.given.T)
    moved = len(seconds) > 1 or any(state and state["exp_avg"].any() for state in states)
    hooks = (*optimiser._optimizer_step_pre_hooks, *optimiser._optimizer_step_post_hooks)
    altered = bool(hooks) or len(set(tensors)) < len(tensors)
    objections = (dtype_objection(torch_storage(tensor), found.given, T) for tensor in tensors)
    live = [
        _verdict(
            "initial state", moved and "m must be 0 and v the same everywhere; check before the first step"
        ),
        _verdict(
            "one set of settings", any(g != groups[0] for g in groups) and "the parameter groups differ"
        ),
        _verdict("constant lr", "a scheduler is attached")
        if any_group("initial_lr")
        else Verdict("constant lr", "holds", "so far: ReduceLROnPlateau and edits to lr leave no trace"),
        _verdict("plain steps", altered and "a step hook is registered, or a tensor is listed twice"),
        _verdict("minimises", any_group("maximize") and "negate the loss instead of maximize=True"),
        _verdict("dtype", next((f"this one {text}" for text in objections if text), "")),
    ]
    if setting:
        live.append(_verdict("dimension", size != setting.d and f"{size} parameters, but d = {setting.d}"))
    return Coverage(found.given, found.setting, (*found.verdicts, *live), found._as_algorithm)


def _plain(value: Any) -> Any:
    """PyTorch allows tensors in place of numbers."""
    if isinstance(value, tuple | list):
        return tuple(map(_plain, value))
    return value.item() if hasattr(value, "item") else value
