"""Appendices D.1 and D.2: what holds on every path, and the descent inequality.

The paper states D.2 at its own tiny stepsize, where nothing could be seen to fail. Its derivation only
needs X to bound the variance and the curvature, so here it is searched at any stepsize.
"""

from adambounds.audit.claim import also, claim, on, sampled, when
from adambounds.audit.domains.oracles import CLASSICAL_TREE, STEPS
from adambounds.audit.domains.runs import RUNS
from adambounds.audit.variables import magnitude
from adambounds.theory import descent

CLASSICAL = "p = 0; A = 0; B = 1; rho2 = 2"
GENERAL = "p = 1; A = 0; B = 1; rho2 = 2"
"""These two stand for eta_gen = 0 and eta_gen > 0, where nothing else about them matters."""

CALIBRATIONS = [
    "X >= 2; d >= 1; ell >= 1; U >= ell^4; alpha_bar = 2^-100/(d*X^48)",
    "X >= 2; d >= 1; ell >= 1; U >= 1; alpha_bar = 2^-100/(d*ell*X^48)",
]
"""(34) solved for alpha_bar, with (36): for eta_gen = 0, and for eta_gen > 0."""

STATE = "T >= 10; alpha_bar > 0; eps > 0; 0 <= beta1 < 1; v_prev > 0; m_prev real; g real; theta real"
_STEPSIZES = "lam > 0; lam_prev > 0; lam_tilde > 0"
_FIRST_STEP = [domain.where("t = 1", history="0") for domain in STEPS]
_LOCAL = CLASSICAL_TREE.where(
    "steps within 1/Lp", part=magnitude(1e-3, 1), alpha_bar="part/((1 + 6*r)*Lp)", U="Psi"
).with_effort(0.2)
_NOISE = (
    "A >= 0; 0 <= rho1 <= 3; B >= 0; 0 <= rho2 <= 4; C >= 0; C_q >= 5; U >= 1; G_q >= 1; 0 <= h <= G_q;"
    " 1 < height <= C_q*U^max(1, p/(2 - p))"
)

DESCENT = "L_next - L + E/8 - D1 - D2 - D3 <= P1 + P2 + P3 + P4 + P5 + P6 + P7"

# fmt: off
CLAIMS = [
    claim("eq26a", "(26)", "pathwise", "v never falls below a quarter of its start",
          on(RUNS, "v_init/4 <= v")),
    claim("eq26b", "(26)", "pathwise", "the largest stepsize", on(RUNS, "lam <= 2*alpha_bar/sqrt(T*v_init)")),
    claim("eq26c", "(26)", "pathwise", "a sample moves a coordinate by at most alpha_bar",
          on(RUNS, "abs(lam*g) <= alpha_bar")),
    claim("eq26d", "(26)", "pathwise", "Delta >= 0", on(RUNS, "lam <= lam_tilde")),
    claim("eq26e", "(26)", "pathwise", "Delta is at most twice the last stepsize",
          on(RUNS, "Delta <= 2*lam_prev")),
    claim("eq27", "(27)", "pathwise", "the length of a step", on(RUNS, "norm(lam*m) <= 2*sqrt(d)*alpha_bar")),
    claim("eq27b", "(27)", "pathwise", "the length of a step, more precisely",
          on(RUNS, "norm(lam*m) <= (1 + beta1)*sqrt(d)*alpha_bar")),
    claim("eq28a", "(28)", "algebraic", "the decomposition of Delta",
          when(f"{STATE}; lam > 0",
               "Delta == lam_prev - lam + alpha_bar*(1/sqrt(T - 1) - 1/sqrt(T))/(sqrt(v_prev) + eps)")),
    claim("eq28b", "(28)", "algebraic", "the deterministic part of Delta",
          when("T > 1", "(T - 1)*(1/sqrt(T - 1) - 1/sqrt(T)) <= 1/(2*sqrt(T))")),
    claim("eq28c", "(28)", "pathwise", "the sum of Delta, in two terms",
          on(RUNS, "running(total(Delta)) <= d*alpha_bar/(sqrt(T)*(sqrt(v_init) + eps))"
                   " + 2*d*alpha_bar*(T - 1)/sqrt(v_init)*(1/sqrt(T - 1) - 1/sqrt(T))")),
    claim("eq28", "(28)", "pathwise", "the sum of Delta",
          on(RUNS, "running(total(Delta)) <= 2*d*alpha_bar/sqrt(T*v_init)")),
    claim("eq31a", "Lemma D.1, (30), (31)", "pathwise", "the samples' energy is logarithmic",
          on(RUNS, "running(energy_g) <= 4*alpha_bar^2*Z")),
    claim("eq31b", "Lemma D.1, (31)", "pathwise", "Jensen's inequality for the momentum",
          on(RUNS, "(lam*m)^2 <= 4*(1 - beta1)*discounted((lam*g)^2, beta1)")),
    claim("eq31c", "Lemma D.1, (31)", "pathwise", "the momentum's energy against the samples'",
          on(RUNS, "running(energy_m) <= 4*running(energy_g)")),
    claim("eq31d", "Lemma D.1, (30), (31)", "pathwise", "the current and lagged momentum energies",
          on(RUNS, "running(energy_m) <= 64*alpha_bar^2*Z", "running(energy_prev) <= 64*alpha_bar^2*Z")),
    claim("eq29", "Lemma D.1, (29)", "pathwise", "the three energies together",
          on(RUNS, "running(energy_g + energy_m + energy_prev) <= 132*alpha_bar^2*Z")),
    claim("stepcomp", "Section 3.1", "pathwise", "stepsizes are comparable along a run, read as two-sided",
          when("T = 10; alpha_bar = 1; v_init = 1; eps = 1; v_prev = v_init; g = 1e12", "lam_prev <= 2*lam"),
          erratum=1, is_false=True),
    claim("extra1", "beyond (27)", "pathwise", "a step moves a coordinate by at most alpha_bar",
          on(RUNS, "abs(lam*m) <= alpha_bar")),
    claim("extra2", "beyond Lemma C.4", "pathwise", "e in place of 4, and sqrt(e) of 2",
          on(RUNS, "v_init + running(g^2)/T <= e*v", "lam <= sqrt(e)/highest(1/lam_prev)")),

    claim("eq34", "(34)", "ledger", "2 <= R <= X",
          when([f"{case}; d >= 1; ell >= 1; R >= 4; 0 < alpha_bar <= alpha_bar_max"
                for case in (CLASSICAL, GENERAL)], "2 <= R <= X", X=descent.DOMINATION)),
    claim("eq35", "(35)", "ledger", "the stepsize absorbs 48 powers of X",
          when([f"{case}; d >= 1; ell >= 1; alpha_bar > 0"
                for case in (f"{CLASSICAL}; factor = 1", f"{GENERAL}; factor = ell")],
               "d*alpha_bar*factor*X^48 == 2^-100", X=descent.DOMINATION),
          when("X >= 2; 0 <= spare <= 48", "2^-100*X^(-spare) <= 2^-100")),
    claim("eq36", "(36)", "ledger", "the height against the confidence",
          when([f"P >= 4; ell >= 1; {case}" for case in (f"{CLASSICAL}; factor = ell",
                                                         f"{GENERAL}; factor = 1")],
               "factor <= U^(1/4) <= 32*P^2*ell")),
    claim("eq37", "(37)", "ledger", "the stepsize absorbs ell, X^48 and U^(3/4)",
          when([f"{case}; 0 < X_k <= X^48; 0 < U_c <= U^(3/4)" for case in CALIBRATIONS],
               "d*alpha_bar*ell*X_k*U_c <= 2^-100*U")),
    claim("radius", "Appendix D.2", "ledger", "every step stays within 1/Lp",
          when([f"{case}; 0 <= r <= (X - 1)/6; 0 < Lp <= X" for case in CALIBRATIONS],
               "(1 + 6*r)*sqrt(d)*Lp*alpha_bar <= X^2*d*alpha_bar <= 1")),
    claim("zstep_id", "(2), Appendix D.2", "algebraic", "the step of the auxiliary sequence",
          when(f"{STATE}; lam > 0; lam_prev > 0; theta_next = theta - lam*m",
               "z_next - z == -lam*g + r*(lam_prev - lam)*m_prev", "z - theta == -r*lam_prev*m_prev"),
          also(on(RUNS[:1], "z_next - z == -lam*g + r*(lam_prev - lam)*m_prev"))),
    claim("zstep_bound", "Appendix D.2", "pathwise", "z moves little, and stays near theta",
          on(RUNS, "norm(z_next - z) <= (1 + 6*r)*sqrt(d)*alpha_bar",
             "norm(z - theta) <= (1 + 6*r)*sqrt(d)*alpha_bar"), erratum=4),
    claim("local_grad", "(32), Appendix D.2", "pathwise", "before the exit, gradients are at most G_q",
          on(_LOCAL, "1 + curvature*theta^2/2 <= C_q*U", "max(norm(h), norm(k)) <= G_q")),
    claim("local_smooth", "Appendix D.2", "ledger", "R bounds the local smoothness",
          when([f"L0 > 0; Lp > 0; P >= L0 + Lp; G_q >= 1; U >= 1; V_q >= 0; {case}"
                for case in ("p = 0", "0 < p < 2")], "L0 + Lp*max(1, G_q^p) <= R")),
    claim("local_noise", "Appendix D.2", "conditional", "R bounds the conditional variance",
          sampled(when(f"0 <= p <= 3/2; {_NOISE}", "A*(height - 1)^rho1 + B*h^rho2 + C - h^2 <= C + V_q")),
          when([f"C > 0; P >= C; Lp > 0; G_q >= 1; U >= 1; V_q >= 0; {case}" for case in ("p = 0",
                                                                                          "0 < p < 2")],
               "C + V_q <= R")),
    claim("smoothstep", "Appendix D.2", "pathwise", "the smoothness step at z",
          on(STEPS, "Psi_next - Psi + total(lam*h*g) - r*total((lam_prev - lam)*k*m_prev)"
                    " <= r^2*X/2*energy_prev + P2 + P3")),
    claim("condCS", "Appendix D.2", "conditional", "the conditional Cauchy-Schwarz step",
          on(STEPS, "abs(h)*mean(Delta*abs(g)) <= lam_prev*h^2/2 + mean(Delta)*mean(g^2)")),
    claim("firstprod", "Appendix D.2", "conditional", "the predictable first product",
          on(STEPS, "E - total(mean(lam*h*g)) <= E/2 + total((h^2 + X)*mean(Delta))")),
    claim("telescope", "(33), Appendix D.2", "algebraic", "h^2 Delta telescopes",
          when(f"{_STEPSIZES}; h real; h_next real",
               "h^2*Delta == lam_prev*h^2 - lam*h_next^2"
               " + (lam_tilde - lam_prev)*h^2 + lam*(h_next^2 - h^2)"),
          also(on(STEPS[1], "total(h^2*Delta) == E - E_next"
                            " + total((lam_tilde - lam_prev)*h^2 + lam*(h_next^2 - h^2))"))),
    claim("middle16", "Appendix D.2", "algebraic", "the middle term is at most E/16",
          when("T >= 9", "sqrt(T/(T - 1)) - 1 <= 1/16")),
    claim("lastterm", "Appendix D.2", "pathwise", "the change of the gradient",
          on(STEPS, "total(lam*(h_next^2 - h^2)) <= E/8 + 34*X^2*alpha_bar/sqrt(T*v_init)*energy_m")),
    claim("detdiff", "Appendix D.2", "algebraic", "the two predictable stepsizes differ by at most 1/T",
          when("T >= 2; alpha_bar > 0; eps > 0; v_prev > 0", "0 <= lam_tilde/lam_prev - 1 <= 1/T")),
    claim("rational", "Appendix D.2", "conditional", "the mean of Delta, by rationalising",
          on(STEPS, "mean(Delta) <= T/(T - 1)*(abs(h) + sqrt(X) + offset)*lam_prev^2/alpha_bar")),
    claim("amgm", "Appendix D.2", "algebraic", "the lagged product, by the AM-GM inequality",
          when("lam > 0; 0 <= mean_Delta <= 2*lam; r >= 0; k real; m real",
               "r*mean_Delta*abs(k*m) <= lam*k^2/16 + 4*r^2*mean_Delta^2/lam*m^2"
               " <= lam*k^2/16 + 8*r^2*mean_Delta*m^2")),
    claim("lagged", "(40), Appendix D.2", "conditional", "the mean of the lagged product",
          on(STEPS, "r*total(mean(lam_prev - lam)*k*m_prev) <= total(lam_prev*k^2)/16 + P6 + P7")),
    claim("gradz", "(40), Appendix D.2", "pathwise", "the gradient at z against that at theta",
          on(STEPS, "total(lam_prev*k^2)/16 <= E/8 + r^2*X^2*alpha_bar/(4*sqrt(v_init))*energy_prev")),
    claim("eq39", "(39)", "conditional", "D1, D2 and D3 are martingale differences",
          on(STEPS[1], "mean(D1) == 0", "mean(D2) == 0", "mean(D3) == 0")),
    claim("eq38", "(33), (38), (39), (40)", "conditional", "the descent inequality", on(STEPS, DESCENT)),
    claim("eq38_t1", "(38)", "conditional", "the descent inequality at t = 1", on(_FIRST_STEP, DESCENT)),
]
