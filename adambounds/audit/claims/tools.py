"""The scales of Appendix B.1, and the lemmas of Appendix C."""

from adambounds.audit.claim import also, claim, on, when
from adambounds.audit.domains.objectives import objectives, sublinear_objectives
from adambounds.audit.domains.oracles import FIRST_SUCCESS, coins
from adambounds.audit.domains.runs import RUNS
from adambounds.theory import paper

EXPONENTS = ["0 <= p <= 1", "1 < p < 2"]
_SUMMANDS = "0 <= beta1 < 1; gap >= 0; grad_norm >= 0; L0 > 0; Lp > 0; C >= 0; eps > 0"
_SCALES = "K >= 1; C_q >= 1; U >= 1"
_NOISE = "A >= 0; 0 <= rho1 <= 3; B >= 0; 0 <= rho2 <= 4"
_PEAKED = "spare > 0; rho2 = 2 - spare; peak > 0; B = 2*peak^spare/rho2"
_EXCESS = paper.excess_supremum(paper.G_q)

# fmt: off
CLAIMS = [
    claim("eq10_11", "(10), (11)", "algebraic", "K >= 1 and C_q >= 5",
          when([f"L0 > 0; Lp > 0; {case}" for case in EXPONENTS], "1 <= 1 + 4*Lp <= K"),
          when("L0 > 0; Lp > 0; 0 <= p < 2; K >= 1 + 4*Lp", "5 <= C_q")),
    claim("eq12", "(12)", "ledger", "P dominates each parameter",
          when([f"{_SUMMANDS}; {case}" for case in ("0 < v_init <= 1", "v_init >= 1")],
               "max(4, 1 + 6*r, r^2, gap + 1, grad_norm, L0 + Lp, C, eps, 1/v_init, v_init^(-1/2)) <= P")),
    claim("eq13a", "(13)", "algebraic", "the exponent of U in G_q is that of Lemmas C.1 and C.2 composed",
          when([f"{_SCALES}; {case}" for case in EXPONENTS],
               "composed <= U*derivative(G_q, U)/G_q <= composed",
               composed="max(1, p/(2 - p))*max(1, 1/(2 - p))")),
    claim("eq13b", "(13)", "algebraic", "the closed form of the supremum in V_q",
          when(f"{_PEAKED}; 0 < y <= peak", "derivative(y^2, y) <= derivative(B*y^rho2, y)"),
          when(f"{_PEAKED}; y >= peak", "derivative(B*y^rho2, y) <= derivative(y^2, y)"),
          when("G_q > 0; 0 < y <= G_q; rho2 >= 2; factor real",
               "y^(rho2 - 2) <= G_q^(rho2 - 2)", "y^2*factor <= G_q^2*max(factor, 0)"),
          also(when([f"B >= 0; G_q > 0; 0 <= y <= G_q; {case}"
                     for case in ("rho2 = 0", "0 < rho2 < 2", "rho2 = 2", "2 < rho2 <= 6")],
                    "B*y^rho2 - y^2 <= excess", excess=_EXCESS)),
          also(when(["B >= 0; G_q > 0; 0 < rho2 <= 1.99; y = min(G_q, (B*rho2/2)^(1/(2 - rho2)))",
                     "B >= 0; G_q > 0; 2 < rho2 <= 6; y = G_q"],
                    "excess <= max(B*y^rho2 - y^2, 0)", excess=_EXCESS))),
    claim("eq14", "(14)", "ledger", "R >= P; and R grows with U, as each summand and the supremum's range do",
          when([f"P >= 4; Lp > 0; U >= 1; G_q >= 1; V_q >= 0; {case}" for case in ("p = 0", "0 < p < 2")],
               "P <= R"),
          when([f"{_SCALES}; {case}; more >= 1" for case in EXPONENTS], "more*G_q <= at(G_q, U, more*U)"),
          when("U >= 1; more >= 1; power >= 0; G_q >= 1; G_more >= more*G_q",
               "U^power <= (more*U)^power", "G_q^2/(U + 1) <= G_more^2/(more*U + 1)"),
          also(when(f"P >= 4; Lp > 0; {_SCALES}; {_NOISE}; 0 <= p <= 3/2; higher >= U",
                    "R <= at(R, U, higher)"))),
    claim("eq49", "(3), (49)", "algebraic", "when eta_gen vanishes; then V_q = 0 and R = P",
          when([f"P >= 4; G_q >= 1; p = 0; A = 0; {case}"
                for case in ("B = 0; rho2 >= 0", "0 <= B <= 1; rho2 = 2")],
               "eta_gen == 0", "V_q == 0", "R == P"),
          when(["0 < p < 2; A >= 0; B >= 0; rho2 >= 0; least = 1",
                "p = 0; A > 0; 0 <= B <= 1; rho2 >= 0; least = sqrt(A)",
                "p = 0; A >= 0; B > 1; rho2 >= 0; least = sqrt(B - 1)",
                "p = 0; A = 0; 0 < B <= 1; 0 <= rho2 < 2; least = sqrt(B)",
                "p = 0; A = 0; 0 < B <= 1; rho2 > 2; least = sqrt(B)"], "least <= eta_gen")),
    claim("lemmaC1a", "Lemma C.1", "objective", "one step against the gradient",
          on(objectives, "G^2 <= 2*F*(L0 + Lp*max(G^p, G))")),
    claim("lemmaC1b", "Lemma C.1", "objective", "the gradient from the gap, in three cases",
          on(objectives, "G <= max(sqrt(4*L0*F), (4*Lp*F)^(1/(2 - p)), 4*Lp*F)")),
    claim("eq22", "Lemma C.1, (22)", "objective", "gradient growth from the function gap",
          on(objectives, "G <= K*(F + 1)^q")),
    claim("eq23", "Lemma C.2, (23)", "objective", "nearby function gaps are comparable",
          on(objectives, "F_near + 1 <= C_q*(F + 1)^max(1, p/(2 - p))")),
    claim("eq24", "Lemma C.3, (24)", "objective", "(1 + |gradient|)^(1 - p) is Lipschitz",
          on(sublinear_objectives, "(1 + G_far)^(1 - p) - (1 + G)^(1 - p) <= (1 - p)*(L0 + Lp)*distance")),
    claim("lemmaC3b", "Lemma C.3", "objective", "the gradient grows polynomially with distance",
          on(sublinear_objectives,
             "G_far <= (((1 + G)^(1 - p) + (1 - p)*(L0 + Lp))*(1 + distance))^(1/(1 - p))")),
    claim("lemmaC4a", "Lemma C.4", "pathwise", "v keeps a quarter of all that it has seen",
          on(RUNS, "v_init + running(g^2)/T <= 4*v")),
    claim("lemmaC4b", "Lemma C.4", "pathwise", "a stepsize at most doubles",
          on(RUNS, "lam <= 2/highest(1/lam_prev)")),
    claim("lemmaC4c", "Lemma C.4", "algebraic", "(1 - 1/T)^T is 1/4 at T = 2, and increases",
          when("T = 2", "(1 - 1/T)^T == 1/4"),
          when("T >= 2", "0 <= derivative(T*log(1 - 1/T), T)"),
          also(when("T >= 2", "1/4 <= (1 - 1/T)^T"))),
    claim("lemmaC5", "Lemma C.5", "probabilistic", "a compensator's moments against the sum's own",
          *(on(FIRST_SUCCESS.where(f"k = {k}", k=str(k)),
               "expect(compensator^k)^(1/k) <= k*expect(realised^k)^(1/k)") for k in (1, 2, 4, 8))),
    claim("eq25", "(25)", "probabilistic", "Freedman's inequality",
          on([coins(n) for n in (1, 4, 30)], "expect(above(M, sqrt(2*W*x) + 2*J*x/3)) <= exp(-x)")),
]
