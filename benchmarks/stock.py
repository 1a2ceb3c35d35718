"""One certified stock bound, at a horizon that changes with each call. The goal is under 50 ms."""

from collections.abc import Iterator
from functools import partial
from itertools import count

from timing import Comparison, interleave

from adambounds.bounds.questions import bound
from adambounds.setting import Setting

SMOOTH = Setting.preset("smooth")
DATA = Setting(
    L=3.33, C=0.79, gap=0.7, d=31, T=1e6, C_coord=1 / 32, C4=0.071, G_coord=0.81, G_sample=12.1, G_slope=1e-3
)
QUESTIONS = {
    "the defaults": (SMOOTH, {}),
    "in probability": (SMOOTH, {"criterion": "probability"}),
    "cosine schedule, T = 1e12": (SMOOTH.replace(T=1e12), {"schedule": "cosine:10000"}),
    "every constant of a logistic model": (DATA, {}),
    "p = 1, tuning lr and eps": (Setting.preset("generalized"), {"tune": "lr,eps"}),
}


def _answer(setting: Setting, options: dict[str, str], horizons: Iterator[int]) -> None:
    if not bound(setting.replace(T=next(horizons)), theorem="stock", **options).guaranteed:
        raise RuntimeError(f"no bound for {setting} with {options}")


def measure() -> Iterator[Comparison]:
    jobs = {
        name: partial(_answer, setting, options, count(int(setting.values["T"])))
        for name, (setting, options) in QUESTIONS.items()
    }
    for name, seconds in interleave(jobs).items():
        yield Comparison(f"stock bound: {name}", seconds)
