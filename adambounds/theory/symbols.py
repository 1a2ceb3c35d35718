"""The parameters as sympy symbols, under the names that ``Setting`` gives them."""

import sympy as sp

L0, Lp, d, eps, v_init, T, delta = sp.symbols("L0 Lp d eps v_init T delta", positive=True)
p, A, B, C, rho1, rho2 = sp.symbols("p A B C rho1 rho2", nonnegative=True)
gap, grad_norm, beta1 = sp.symbols("gap grad_norm beta1", nonnegative=True)
C_coord, C4, G_coord, G_sample, G_slope = sp.symbols("C_coord C4 G_coord G_sample G_slope", nonnegative=True)

alpha_bar, alpha, lr = sp.symbols("alpha_bar alpha lr", positive=True)
"""The prefactor, the base stepsize alpha_bar / sqrt(T), and the user's own value of the latter."""
