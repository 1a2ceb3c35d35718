"""Adam's family: PyTorch's Adam, AdamW, AMSGrad and RMSprop, and the paper's Algorithm 1."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from adambounds.algorithms.base import Number, Numbers, State, plain, read_clip, read_decay, read_flag
from adambounds.algorithms.schedules import Schedule, ScheduleLike, read_schedule
from adambounds.arithmetic.backends import Backend
from adambounds.arithmetic.exact import Exact, Numeral, complement, exact
from adambounds.arithmetic.reading import nonnegative, positive
from adambounds.errors import refuse, unknown


@dataclass(frozen=True, init=False, repr=False)
class Adam:
    """``torch.optim.Adam``, with its defaults. ``step`` has the recursion.

    ``weight_decay`` is added to the gradient or, if ``decoupled``, applied as by AdamW. ``clip`` limits
    the gradient's norm as ``clip_grad_norm_`` does. For ``schedule``, see ``read_schedule``.
    ``kappa`` is 1 - beta2. It is what is stored, and if given it replaces ``betas[1]``.

    >>> Adam(lr=3e-4, weight_decay=0.01, decoupled=True).name
    'AdamW'
    >>> Adam.algorithm_1(T="1e1000000", lr="1e-700").kappa
    exact('1e-1000000')
    """

    lr: Exact
    beta1: Exact
    kappa: Exact
    eps: Exact
    weight_decay: Exact
    decoupled: bool
    amsgrad: bool
    clip: Exact | None
    schedule: Schedule | None
    bias_correction: bool
    v_init: Exact

    def __init__(
        self,
        lr: Numeral = "1e-3",
        betas: Sequence[Numeral] = ("0.9", "0.999"),
        eps: Numeral = "1e-8",
        weight_decay: Numeral = 0,
        decoupled: bool = False,
        amsgrad: bool = False,
        clip: Numeral | None = None,
        schedule: ScheduleLike = None,
        bias_correction: bool = True,
        v_init: Numeral = 0,
        *,
        kappa: Numeral | None = None,
    ) -> None:
        if not isinstance(betas, tuple | list) or len(betas) != 2:
            raise refuse("betas", betas, "must be a pair, such as (0.9, 0.999)")
        if kappa is None:
            kappa = complement(read_decay(betas[1], "beta2"), "beta2")
        if positive(kappa, "kappa") > 1:
            raise refuse("kappa", kappa, "must be at most 1, as it is 1 - beta2")
        vars(self).update(
            lr=positive(lr, "lr"),
            beta1=read_decay(betas[0], "beta1"),
            kappa=exact(kappa),
            eps=positive(eps, "eps"),
            weight_decay=nonnegative(weight_decay, "weight_decay"),
            decoupled=read_flag(decoupled, "decoupled"),
            amsgrad=read_flag(amsgrad, "amsgrad"),
            clip=read_clip(clip),
            schedule=read_schedule(schedule),
            bias_correction=read_flag(bias_correction, "bias_correction"),
            v_init=nonnegative(v_init, "v_init"),
        )

    @classmethod
    def algorithm_1(
        cls, *, T: Numeral, lr: Numeral, beta1: Numeral = "0.9", eps: Numeral = "1e-8", v_init: Numeral = 1
    ) -> Adam:
        """The paper's Adam for the horizon T: beta2 = 1 - 1/T, no bias correction, and v starts above 0."""
        horizon = positive(T, "T")
        if not horizon.is_integer():
            raise refuse("T", T, "must be a whole number")
        start = positive(v_init, "v_init")
        return cls(lr, (beta1, 0), eps, bias_correction=False, v_init=start, kappa=horizon**-1)

    def is_algorithm_1(self, T: Numeral) -> bool:
        """Whether this is the paper's Adam for exactly this horizon."""
        return self.name == "Algorithm 1" and self.kappa * T == 1

    @property
    def beta2(self) -> Exact:
        """Raises InputError if it has thousands of digits; ``kappa`` always works."""
        return complement(self.kappa, "kappa")

    @property
    def betas(self) -> tuple[Exact, Exact]:
        return self.beta1, self.beta2

    @property
    def name(self) -> str:
        is_adamw = self.decoupled and self.weight_decay
        if self.bias_correction and not self.v_init:
            if is_adamw:
                return "AdamW with AMSGrad" if self.amsgrad else "AdamW"
            return "AMSGrad" if self.amsgrad else "Adam"
        if not (self.bias_correction or self.amsgrad or is_adamw):
            if not (self.v_init or self.beta1):
                return "RMSprop"
            has_extras = self.weight_decay or self.clip or self.schedule
            if self.v_init and not has_extras and (self.kappa**-1).is_integer():
                return "Algorithm 1"
        return "modified Adam"

    @property
    def state(self) -> tuple[str, ...]:
        return ("m", "v", "v_max") if self.amsgrad else ("m", "v")

    def numbers(self) -> dict[str, Exact]:
        return {name: getattr(self, name) for name in ("beta1", "kappa", "eps", "weight_decay", "v_init")}

    def init(self, h: Numbers) -> State:
        return dict.fromkeys(self.state, 0) | {"v": h["v_init"]}

    def step(
        self, xp: Backend, h: Numbers, state: State, g: Number, theta: Number, t: Number
    ) -> tuple[Number, State]:
        """Lines 4 to 7 of Algorithm 1, with PyTorch's additions. As there, eps is outside the root."""
        if self.weight_decay and not self.decoupled:
            g = g + h["weight_decay"] * theta
        m = h["beta1"] * state["m"] + (1 - h["beta1"]) * g if self.beta1 else g
        v = (1 - h["kappa"]) * state["v"] + h["kappa"] * (g * g)
        after = {"m": m, "v": v}
        if self.amsgrad:
            v = after["v_max"] = xp.maximum(state["v_max"], v)
        root, eps = xp.sqrt(v), h["eps"]
        if self.bias_correction:  # each is 1 - beta**t, without cancellation. Both go into the denominator
            of_m = -xp.expm1(t * xp.log(h["beta1"])) if self.beta1 else 1
            of_v = -xp.expm1(t * xp.log1p(-h["kappa"]))
            root, eps = root * (of_m / xp.sqrt(of_v)), eps * of_m
        direction = m / (root + eps)
        if self.weight_decay and self.decoupled:
            direction = direction + h["weight_decay"] * theta
        return direction, after

    def replace(self, **changes: Any) -> Adam:
        """A copy with other values of the constructor's arguments, or of ``beta1`` or ``beta2``."""
        known = [*vars(self), "betas", "beta2"]
        if strangers := changes.keys() - set(known):
            raise unknown("hyperparameter", min(strangers), known)
        given = vars(self) | changes
        if "kappa" not in changes and changes.keys() & {"betas", "beta2"}:
            del given["kappa"]
        given.setdefault("betas", (given.pop("beta1"), given.pop("beta2", 0)))
        return Adam(**given)

    def as_dict(self) -> dict[str, Any]:
        """``Adam().replace(...)`` takes these entries back, but for the name."""
        return {"name": self.name} | {name: plain(value) for name, value in vars(self).items()}

    def __repr__(self) -> str:
        usual = vars(Adam())
        changed = {name: value for name, value in vars(self).items() if name == "lr" or value != usual[name]}
        shown = {name: value if isinstance(value, bool) else str(value) for name, value in changed.items()}
        return f"Adam({', '.join(f'{name}={value!r}' for name, value in shown.items())})"


def RMSprop(
    lr: Numeral = "1e-2",
    alpha: Numeral = "0.99",
    eps: Numeral = "1e-8",
    weight_decay: Numeral = 0,
    clip: Numeral | None = None,
    schedule: ScheduleLike = None,
) -> Adam:
    """``torch.optim.RMSprop``, with its defaults: Adam with betas = (0, alpha) and no bias correction.

    >>> RMSprop().name, RMSprop().kappa
    ('RMSprop', exact('0.01'))
    """
    betas = 0, read_decay(alpha, "alpha")
    return Adam(lr, betas, eps, weight_decay, clip=clip, schedule=schedule, bias_correction=False)
