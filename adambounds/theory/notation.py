"""The paper's notation, for showing a formula as text or LaTeX."""

import re

import sympy as sp
from sympy.printing.latex import greek_letters_set

_LATEX_NAMES = {
    "L0": "L_0",
    "Lp": "L_p",
    "eps": r"\epsilon",
    "v_init": r"v_{\mathrm{init}}",
    "gap": r"\mathrm{gap}",
    "grad_norm": r"\|\nabla f(\theta_1)\|",
    "alpha_bar": r"\bar{\alpha}",
    "alpha_bar_max": r"\bar{\alpha}_{\max}",
    "eta_gen": r"\eta_{\mathrm{gen}}",
    "lr": r"\mathrm{lr}",
    "sigma2": r"{\sigma^2}",
    "sigma2_mean": r"{\bar{\sigma}^2}",
    "w2": "{w^2}",
    "C_q": r"C_{\mathrm{q}}",
    "G_q": r"G_{\mathrm{q}}",
    "V_q": r"\mathcal{V}_{\mathrm{q}}",
    "P": r"\mathcal{P}",
    "R": r"\mathcal{R}",
    "ell": r"\ell",
    "A_tail": r"A_{\mathrm{tail}}",
    "bound": r"\mathrm{bound}",
    **{f"term{k}": rf"\mathrm{{term}}_{k}" for k in range(1, 5)},
}


def _with_powers_of_two(expr: sp.Basic) -> sp.Basic:
    """Shows 2^100 as such: sympy would write out its 31 digits."""
    two = sp.Symbol("2", positive=True)

    def shown(n: int) -> sp.Expr:
        return two ** (n.bit_length() - 1) if n >= 1024 and n.bit_count() == 1 and n > 0 else sp.Integer(n)

    large = (r for r in expr.atoms(sp.Rational) if max(abs(r.p), r.q) >= 1024)
    return expr.xreplace({r: shown(r.p) / shown(r.q) for r in large})


def as_text(expr: sp.Basic) -> str:
    return sp.sstr(_with_powers_of_two(expr)).replace("**", "^")


def _latex_name(name: str) -> str:
    """Such as y_bar, H_prime, delta1, S_needed and radius."""
    if name in _LATEX_NAMES:
        return _LATEX_NAMES[name]
    stem, *suffixes = re.findall(r"[A-Za-z]+|\d+", name)
    text, subscripts = _word(stem), []
    for suffix in suffixes:
        if suffix in ("bar", "hat", "tilde"):
            text = rf"\{suffix}{{{text}}}"
        elif suffix == "prime":
            text = f"{{{text}'}}"
        else:
            subscripts.append(_word(suffix))
    return f"{text}_{{{','.join(subscripts)}}}" if subscripts else text


def _word(word: str) -> str:
    if len(word) == 1 or word.isdigit():
        return word
    return f"\\{word}" if word.lower().removeprefix("var") in greek_letters_set else rf"\mathrm{{{word}}}"


def as_latex(expr: sp.Basic) -> str:
    names = {symbol: _latex_name(symbol.name) for symbol in expr.free_symbols}
    return sp.latex(_with_powers_of_two(expr), symbol_names=names)
