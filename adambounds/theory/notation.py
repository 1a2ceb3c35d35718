"""The paper's notation, for showing a formula as text or LaTeX."""

import sympy as sp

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
    "eta_prime": r"\eta'",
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


def as_latex(expr: sp.Basic) -> str:
    names = {symbol: _LATEX_NAMES[symbol.name] for symbol in expr.free_symbols if symbol.name in _LATEX_NAMES}
    return sp.latex(_with_powers_of_two(expr), symbol_names=names)
