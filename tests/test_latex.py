"""The LaTeX of every command fits a default article, and a user's text stays text."""

import re
import shlex
import shutil
import subprocess
from dataclasses import dataclass
from random import Random

import pytest
import sympy as sp

import adambounds as ab
from adambounds.cli import COMMANDS, main
from adambounds.document import Documented, Grid, Heading, Math, Paragraph
from adambounds.report.latex import typeset
from adambounds.theory.equations import equations

LINES = [
    "bound --preset generalized",
    "bound --preset smooth --theorem paper --digits 120",
    "horizon --preset quadratic --p 1.99 --target 0.01 --theorem paper",
    "table --preset smooth --vary T=1e4,1e6 --vary p=1,2",
    "table --preset smooth --theorem paper --vary d=1:1e6:80",
    "explain --preset generalized",
    "formula",
    "simulate x^4/4 --noise gaussian:1 --T 100 --runs 100",
    "lower confidence --T 1e20",
    "lower expectation --T 100",
    "lower --witness --preset smooth --T 1e4 --effort 0.001",
    "verify C.4 --effort 0.1 --details",
    "verify --slack",
    "constants --objective cosh(x) --L0 1 --Lp 1 --p 1",
    "constants --objective x^2/2 --noise gaussian:1",
    "check --preset smooth",
    "compare x^2/2 --noise gaussian:1 --T 100 --runs 4 --tune none",
]


@dataclass
class Shown(Documented):
    shown: list

    def blocks(self):
        return self.shown

    def as_dict(self):
        return {}


@pytest.mark.parametrize(
    ("text", "latex"),
    [
        ("8.08e319", r"$8.08{\times}10^{319}$"),
        ("sharp alpha_bar", r"sharp $\bar{\alpha}$"),
        ("A = 0, beta1 = 0.9.", r"$A=0$, $\beta_{1}=0.9$."),
        ("A star, by (17) of Theorem B.1", "A star, by (17) of Theorem B.1"),
        ("1/2e6", r"$1/(2{\times}10^{6})$"),
        ("x^2^3/4", "$x^{2^{3}}/4$"),
        ("v_init^(-3/2)", r"$v_{\mathrm{init}}^{-3/2}$"),
        ("|grad f(x)|^2 <= 1,000", r"$\|\nabla f(x)\|^{2}\leq1{,}000$"),
        ("the (1 - delta)-quantile", r"the $(1-\delta)$-quantile"),
        ("sqrt(1/(gap + 1))", r"$\sqrt{1/(\mathrm{gap}+1)}$"),
        ("x^", r"x\textasciicircum{}"),
        (r"\input{x} 5% $", r"\textbackslash{}input\{x\} 5\% \$"),
        (Math("S", r"\mathcal{S}"), r"$\mathcal{S}$"),
    ],
)
def test_mathematics_is_found_and_keeps_its_meaning(text, latex):
    assert typeset(text) == latex


def test_a_reason_is_a_footnote_on_its_own_theorems_bound():
    cells = ab.table(ab.Setting.preset("smooth"), vary={"p": [0, 2]})
    paper, sharp = ab.export(cells, "latex").split(r"\begin{tabular}")[1:]
    assert (paper.count(r"\mathrm{(a)}"), sharp.count(r"\mathrm{(a)}")) == (1, 0)
    assert paper.count(r"\mathrm{(b)}") == sharp.count(r"\mathrm{(b)}") == 1
    assert r"(a) vacuous\par" in sharp
    assert "(b) $p=2$: must be" in sharp


def test_a_broken_formula_keeps_every_term():
    x, y = sp.symbols("x y")
    terms = [sp.log(x + k) for k in range(1, 12)]
    latex = equations({y: sp.sqrt(sp.Add(*terms))}, for_align=True)
    assert latex.startswith(r"\omega_{1} &= ") and latex.endswith(r"y &= \sqrt{\omega_{1}}")
    assert r"&\quad +" in latex and all(latex.count(sp.latex(term)) == 1 for term in terms)


def hostile(random):
    parts = [*"^^**//(())||'_{}$%&#\\~[]-+=<, θ漢é", " ", " ", "sqrt", "x", "W" * 9, "1e5", "f*", "alpha_bar"]

    def text():
        return "".join(random.choices(parts, k=random.randint(1, 14)))

    grids = [Grid([text() for _ in range(k)], [[text() for _ in range(k)] for _ in range(8)]) for k in (2, 9)]
    return Shown(
        [Heading(text()), Paragraph(" so ".join(text() for _ in range(500))), Paragraph("W" * 300), *grids]
    )


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs TeX")
def test_every_command_fits_an_article(capsys, tmp_path):
    def output(line):
        assert main([*shlex.split(line), "--format", "latex"]) in (0, 1), line
        return capsys.readouterr().out

    assert {line.split()[0] for line in LINES} == set(COMMANDS)
    body = [*map(output, LINES), ab.export(hostile(Random(0)), "latex")]
    long = equations(ab.formula("theorem_B2").definitions(), for_align=True)
    body.append(rf"\begin{{align}}{long}\end{{align}}")
    preamble = r"\documentclass{article}\usepackage{amsmath,booktabs}\begin{document}"
    (tmp_path / "all.tex").write_text("\n".join([preamble, *body, r"\end{document}"]), encoding="utf-8")
    command = ["pdflatex", "-interaction=nonstopmode", "-no-shell-escape", "all.tex"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, errors="replace")
    log = (tmp_path / "all.log").read_text(errors="replace")
    assert (
        re.findall(r"^(?:!|Overfull|.*Float too large).*", log, re.MULTILINE) == [] and done.returncode == 0
    )
