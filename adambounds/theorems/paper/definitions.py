"""The paper's definitions, by the names that ``adambounds formula`` takes."""

from functools import partial

import sympy as sp

from adambounds.parameters import read_parameters
from adambounds.theorems.theorem import Definition
from adambounds.theory import paper
from adambounds.theory.branches import on_branch

_LISTED: dict[str, tuple[sp.Symbol, paper.Statement, str]] = {
    "eta_gen": (paper.eta_gen, "Theorem B.1", "(3), the stepsize excess factor"),
    "q": (paper.q, "Theorem B.1", "the exponent max{1, 1/(2 - p)} in (10)"),
    "K": (paper.K, "Theorem B.1", "(10), gradient growth"),
    "C_q": (paper.C_q, "Theorem B.1", "(11), the comparison of nearby gaps"),
    "P": (paper.P, "Theorem B.1", "(12), the parameter scale"),
    "G_q": (paper.G_q, "Theorem B.1", "(13), the gradient radius at height U"),
    "V_q": (paper.V_q, "Theorem B.1", "(13), the growing part of the variance at height U"),
    "R": (paper.R, "Theorem B.1", "(14), the calibration scale at height U"),
    "ell": (paper.ell, "Theorem B.1", "the logarithm in (15) and (16)"),
    "U_delta": (paper.U_delta, "Theorem B.1", "(15), the confidence height"),
    "alpha_bar": (paper.alpha_bar_max, "Theorem B.1", "(16), which admits 0 < alpha_bar <= alpha_bar_max"),
    **{f"term{k}": (paper.TERMS[k - 1], "Theorem B.1", f"term {k} of (17)") for k in (1, 2, 3)},
    "bound": (paper.bound, "Theorem B.1", "(17), Theorem B.1: the bound in probability"),
    "claim_B1": (paper.bound, "Claim B.1", "(18), Claim B.1: the bound in expectation if eta_gen = 0"),
    "A_tail": (paper.A_tail, "Theorem B.2", "(19), the default; any value above 1/2 + 2/(1 - p) serves"),
    "delta_T": (paper.delta_T, "Theorem B.2", "(19), the cutoff"),
    "alpha_bar_T": (paper.alpha_bar_max, "Theorem B.2", "(19), the prefactor: (16) at delta = delta_T"),
    "theorem_B2": (paper.bound, "Theorem B.2", "(20), Theorem B.2: the bound in expectation if p < 1"),
}


def _chain(statement: paper.Statement) -> paper.Definitions:
    chain = paper.definitions(statement)
    if statement == "Claim B.1":  # its hypothesis
        return {symbol: on_branch(value, read_parameters({"p": 0})) for symbol, value in chain.items()}
    return chain


DEFINITIONS = {
    name: Definition(symbol, partial(_chain, statement), source, written_out=paper.TERMS)
    for name, (symbol, statement, source) in _LISTED.items()
}
