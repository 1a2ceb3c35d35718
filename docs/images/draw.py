"""Redraw the manual's pictures, or only those named: ``python docs/images/draw.py [NAME ...]``."""

import sys
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from PIL import Image

import adambounds as ab

SMOOTH = ab.Setting.preset("smooth")


def bounds():
    """The runs and the witnesses are at the sharp theorem's stepsize."""
    quadratic = ab.Instance("x**2/2", "gaussian:1", start="1.414")  # a member of the class, with gap 1
    witnesses = [ab.witness(SMOOTH.replace(T=10**k), effort=2 if k > 6 else 1) for k in range(4, 8)]
    runs = [ab.simulate(quadratic, T=w.setting.T, alpha_bar=w.alpha_bar, runs=256) for w in witnesses]
    ax = Figure(figsize=(7.2, 6.2), layout="constrained").subplots()
    ab.plot(ab.table(SMOOTH, vary={"T": "1e4:1e7:13"}), ax, measured=witnesses + runs)
    x, low, high = np.log10([[float(w.setting.T), float(w.level), float(w.bound)] for w in witnesses]).T
    for found, across, up in zip(witnesses, x, (low + high) / 2, strict=True):
        ax.text(across, up, f"×{found.ratio}", ha="center", va="center", fontsize=8, color="0.25")
    fine, sharp = ax.lines[1].get_data()
    ax.fill_between(fine, np.interp(fine, x, low), sharp, color="#0072b2", alpha=0.1, linewidth=0)
    arrow = {"arrowstyle": "-", "color": "0.4", "linewidth": 0.7}
    inside = 5.5, np.interp(5.5, x, (low + high) / 2)
    ax.annotate(
        "at the sharp stepsize, the\nworst case lies in this strip",
        inside,
        (5.8, -0.6),
        arrowprops=arrow,
        fontsize=9,
    )
    return ax


PICTURES = {
    "bounds": bounds,
    "exponent": lambda: ab.table(ab.Setting.preset("generalized"), vary={"p": [k / 8 for k in range(14)]}),
    "factors": lambda: ab.explain(SMOOTH),
    "compare": lambda: ab.compare(ab.Instance("x**4/4", "gaussian:1")),
    "runs": lambda: ab.simulate(ab.Instance("x**4/4", "student:3"), T="1e5", runs=4096, keep=10),
    "witness": lambda: ab.witness(SMOOTH),
    "confidence": lambda: ab.lower_confidence(),
    "expectation": lambda: ab.lower_expectation(T="1e4", alpha_bar="0.001,0.01,0.1,0.3,1"),
    "claims": lambda: ab.verify(["26", "27", "28", "Lemma D.1", "43", "47", "Lemma D.2", "Section 3.1"]),
    "slack": lambda: ab.slack(SMOOTH),
    "fit": lambda: ab.fit(ab.Instance("x**4/4", "gaussian:1", d=3, start=3)),
}

if __name__ == "__main__":
    for name in sys.argv[1:] or PICTURES:
        path = Path(__file__).with_name(f"{name}.png")
        ab.save_plot(PICTURES[name](), path)
        Image.open(path).convert("RGB").quantize(256, Image.Quantize.MAXCOVERAGE).save(path, optimize=True)
