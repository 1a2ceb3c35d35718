"""The search against an exhaustive one: ``python benchmarks/sharp_study.py [COUNT [SEED]]``."""

import math
import random
import sys
from types import SimpleNamespace

from sharp_peer import exhaustive

from adambounds.setting import Setting
from adambounds.theorems.request import Request
from adambounds.theorems.sharp.certify import certify

ALLOWED = 1.02


def random_setting(seed):
    """p to 1.9, d to 1e9, T to 1e30, gap from 0 to 1e7, and rho2 = 1.999 among others."""
    rng = random.Random(seed)

    def between(low, high):
        return float(f"{10 ** rng.uniform(low, high):.3g}")

    gap = rng.choice([0, between(-26, -3), *(between(-3, 2) for _ in range(5)), between(2, 7), 1e7])
    return Setting(
        L0=between(-2, 2),
        Lp=between(-2, 2),
        p=rng.choice([0, 0, 0.5, 1, 1.5, 1.9, round(rng.uniform(0, 1.9), 2)]),
        A=rng.choice([0, 0, between(-3, 1)]),
        B=rng.choice([0, 1, 1, 1, 2, 8]),
        C=rng.choice([0, 1, 1, 1, 1] if gap else [1]) * between(-3, 3),
        rho1=rng.choice([0, 0.5, 1, 1, 2]),
        rho2=rng.choice([0, 1, 1.999, 2, 2, 2, 3]),
        gap=gap,
        d=math.ceil(between(0, rng.choice([2, 9]))),
        beta1=rng.choice([0, 0.5, 0.9, 0.9, 0.99]),
        eps=rng.choice([1e-8, 1e-8, between(-4, 1)]),
        v_init=between(-4, 4),
        T=f"1e{rng.randint(2, rng.choice([12, 30]))}",
        delta=between(-4, -0.3),
    )


def as_floats(setting):
    return SimpleNamespace(**{name: float(value) for name, value in setting.values.items()})


def main(count=30, first=0):
    ratios, neither, only_ours = [], 0, 0
    for seed in range(first, first + count):
        setting = random_setting(seed)
        found = certify(setting, Request(route="basic"))
        best = exhaustive(as_floats(setting))
        if best == math.inf:
            neither, only_ours = neither + (not found), only_ours + bool(found)
            continue
        ratios.append(float(found.certificate.S) / best if found else math.inf)
        if ratios[-1] > ALLOWED:
            print(f"seed {seed}: {ratios[-1]:.4g} times the exhaustive search", flush=True)
    print(f"{len(ratios)} compared, ratios {min(ratios):.4f} to {max(ratios):.4f}")
    print(f"{neither} have no certificate in either search, and {only_ours} have one only in ours")
    return int(max(ratios) > ALLOWED)


if __name__ == "__main__":
    sys.exit(main(*map(int, sys.argv[1:])))
