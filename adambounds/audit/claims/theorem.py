"""Appendices D.3 to D.8: from the descent inequality to Theorem B.1, Claim B.1 and Theorem B.2.

At the stepsize of (16) a run is hundreds of orders of magnitude from any of these bounds. So each
is proved as arithmetic from the earlier ones, which its hypotheses quote, or searched in a form that
holds at any stepsize. In a ledger entry an energy, or ``drift``, stands for its sum over the run.
"""

import sympy as sp

from adambounds.audit.claim import Claim, also, claim, on, sampled, when
from adambounds.audit.claims.descent import CALIBRATIONS, CLASSICAL, GENERAL
from adambounds.audit.domains.oracles import CALIBRATED, CLASSICAL_TREE, STEPS, TREE
from adambounds.audit.domains.runs import RUNS, SPLIT_RUNS
from adambounds.audit.language import by_name, formula
from adambounds.audit.variables import between, magnitude, zero_or
from adambounds.theory import paper

RESIDUALS = {
    "P1": "2^13*d*alpha_bar^2*X^7*ell",
    "P2": "2^10*d*alpha_bar^2*X^3*ell",
    "P3": "2^17*d*alpha_bar^2*X^5*ell",
    "P4": "2^21*d^2*alpha_bar^3*X^6*ell",
    "P5": "6*d*alpha_bar*X^3*ell",
    "P6": "2^22*d*alpha_bar*X^7*ell*sqrt(U)",
    "P7": "12*sqrt(d)*alpha_bar*X^5*sqrt(U)",
}
DEVIATIONS = {
    "D12": "217*sqrt(d)*alpha_bar*X^8*ell*U^(3/4)",
    "D3": "2^12*sqrt(d)*alpha_bar*X^5*ell*sqrt(U)",
}
"""The proof of Lemma D.2's bounds on the sums of these terms."""

_SMALL = "X >= 2; d >= 1; ell >= 1; U >= 1; 0 < alpha_bar <= 2^-100/(d*X^48)"
_R, _V, _T = "0 <= r <= sqrt(X)", "v_init >= X^-2", "T >= 10"
_Z = "0 <= Z <= 2^7*d*X^2*ell"
_H = "0 <= h <= 6*X^3*sqrt(U)"
_LAGGED = f"{_Z}; 0 <= energy_prev <= 64*alpha_bar^2*Z"
_THEOREM = "P >= 4; d >= 1; eps > 0; v_init > 0; C > 0; T >= 10"
_BOTH = [f"{CLASSICAL}; {_THEOREM}", f"{GENERAL}; {_THEOREM}; R >= P; V_q >= 0"]
_ENDPOINTS = [f"{_BOTH[0]}; ell >= 1; scale = P^56*ell^4", f"{_BOTH[1]}; ell >= 1; scale = P^8*R^48*ell"]
_FIXED_STEP = [f"{case}; alpha_bar > 0; 0 < delta < 1" for case in (f"{_BOTH[0]}; V_q = 0", _BOTH[1])]
_QUIET = TREE.where("samples of 0 until then", start="u*w/((1 - w)*curvature)")
_X = sp.Symbol("x")


def _residual(name: str, hypotheses: str, *steps: str, left: str = "") -> Claim:
    chain = " <= ".join([left or name, RESIDUALS[name]])
    return claim(
        f"sum{name}",
        "Lemma D.2, (40)",
        "ledger",
        f"the sum of {name}",
        when(f"{_SMALL}; {hypotheses}", chain),
        *(when(f"{_SMALL}; {_R}; {_T}; {_H}; 0 < offset <= X", step) for step in steps),
        also(on(CALIBRATED, f"running(taken({name})) <= {RESIDUALS[name]}")),
    )


def _log_moment_sum(n: int, weight: str = "1") -> str:
    """A sum over j of (18); ``weight`` may mention {j}."""
    terms = (f"{sp.ff(n, j)}*(1 + log(16))^{n - j}*({weight.format(j=j)})" for j in range(n + 1))
    return " + ".join(terms)


_PRINTED_18 = (
    f"2^23*P^8/(alpha_bar*sqrt(T))*({_log_moment_sum(4, 'eps + sqrt(v_init) + 2^({j} + 2)*sqrt(C)')})"
    f" + 2^45*P^16/(alpha_bar^2*T)*({_log_moment_sum(8)})"
)

_WANDERING = RUNS[0].where(
    "a quadratic, p < 1",
    alpha_bar=magnitude(1e-2, 1),
    p=between(0, 0.9),
    L0=magnitude(1e-3, 1e3),
    Lp=magnitude(1e-3, 1e3),
    grad_norm=zero_or(1e-3, 1e6),
    S="running((grad_norm + L0*theta)^2)/T",
    worst_path=paper.WORST_PATH,
)

# fmt: off
CLAIMS = [
    claim("eq41a", "(41)", "ledger", "for p > 0, gradients are at most 6 X^3 sqrt(U)",
          when("U >= 1; X >= 2; 0 < G_q <= X*sqrt((U + 1)/2)", "G_q <= X*sqrt(U) <= 6*X^3*sqrt(U)")),
    claim("eq41b", "(41)", "pathwise", "for p = 0, gradients are at most 6 X^3 sqrt(U)",
          on(CLASSICAL_TREE.with_effort(0.1), "total(k^2) <= 2*(L0 + Lp)*Psi"),
          when(_SMALL, "2*sqrt(d)*alpha_bar*X^2 <= 1", "sqrt(2*X*U) + 1 <= 6*X^3*sqrt(U)"),
          on(CALIBRATED, "max(norm(h), norm(k)) <= 6*X^3*sqrt(U)")),
    claim("eq42", "(42)", "ledger", "for p > 0, X >= sqrt(U)",
          when("U >= 1; G_q >= U", "sqrt(U) <= sqrt(2*G_q^2/(U + 1))"),
          when([f"K >= 1; C_q >= 1; U >= 1; {case}" for case in ("0 < p <= 1", "1 < p < 2")], "U <= G_q")),
    claim("displace", "Appendix D.3", "pathwise", "how far theta and z can travel",
          on(RUNS, "norm(theta_next) <= 2*sqrt(d)*alpha_bar*T",
             "norm(z_next) <= (1 + 6*r)*sqrt(d)*alpha_bar*T")),
    claim("eq43", "(43)", "pathwise", "for p = 0, gradients grow only with the distance travelled",
          when("X >= 2; d >= 1; alpha_bar > 0; T >= 10; travel = sqrt(d)*alpha_bar*T",
               "(X + X^2*travel)^2 <= 2*X^2 + 2*X^4*travel^2 <= 36*X^6*(1 + travel^2)"),
          on(CLASSICAL_TREE.with_effort(0.1), "norm(h) <= grad_norm + (L0 + Lp)*norm(theta - start)"),
          on(CALIBRATED, "max(total(h^2), total(k^2)) <= 36*X^6*min(U, 1 + d*alpha_bar^2*T^2)"), erratum=3),
    claim("eq44", "(44)", "algebraic", "the lesser of two bounds, against their geometric mean",
          when([f"d >= 1; alpha_bar > 0; T >= 1; {case}"
                for case in ("U >= d*alpha_bar^2*T^2", "0 < U <= d*alpha_bar^2*T^2")],
               "min(U, d*alpha_bar^2*T^2)/sqrt(T) <= d^(1/4)*sqrt(alpha_bar)*U^(3/4)")),
    claim("eq45a", "(45)", "probabilistic", "Z_T is logarithmic in the mean energy, by Markov's inequality",
          on(TREE, "expect(above(final(Z), d*(ell + log(1 + expect(final(running(mean(total(g^2)))))"
                   "/(T*v_init))))) <= exp(-ell)"),
          when("X >= 2; U >= 1; v_init >= 1/X", "(36*X^6*U + X)/v_init <= 37*X^7*U")),
    claim("eq45b", "(45)", "ledger", "the logarithm is at most 128 X^2 ell",
          when("X >= 2; U >= 1", "1 + 37*X^7*U <= 38*X^7*U", "log(38) + 7*log(X) <= 10*X"),
          when("root >= 1", "4*log(root) <= 2*root"),
          when("X >= 2; ell >= 1; 1 <= root <= 32*X^2*ell", "ell + 10*X + 2*root <= 128*X^2*ell"),
          also(when("X >= 2; ell >= 1; 1 <= U <= (32*X^2*ell)^4", "ell + log(1 + 37*X^7*U) <= 128*X^2*ell"))),
    claim("eq46", "(46)", "probabilistic", "the summed means of Delta",
          on([TREE, _QUIET], "expect(final(running(drift))^ell)^(1/ell) <= 2*ell*d*alpha_bar/sqrt(T*v_init)"),
          on(_QUIET, "running(drift) <= 2*e*ell*d*alpha_bar/sqrt(T*v_init)")),
    claim("D12_id", "(39), Appendix D.4", "algebraic",
          "D1 + D2 is one martingale: the rest is known in advance",
          when("lam > 0; lam_tilde > 0; h real; g real", "lam*h*g + h^2*Delta - lam*h*xi == lam_tilde*h^2"),
          also(on(STEPS[1], "D1 + D2 == total(mean(lam*h*xi) - lam*h*xi)"))),
    claim("D12_var", "Appendix D.4", "conditional", "the variance of D1 + D2",
          on(STEPS, "mean((D1 + D2)^2) <= 4*alpha_bar^2*total(h^2)*total(variance)/(T*v_init)"),
          when(f"{_SMALL}; {_H}; v_init >= 1/X", "4*alpha_bar^2*h^2*X/v_init <= 144*alpha_bar^2*X^8*U")),
    claim("D12_jump", "Appendix D.4", "conditional", "the increments of D1 + D2",
          on(STEPS, "abs(D1 + D2) <= 2*sqrt(d)*alpha_bar*norm(h) + 4*alpha_bar*total(h^2)/sqrt(T*v_init)"),
          when(f"{_SMALL}; {_H}; {_V}; {_T}", "2*sqrt(d)*alpha_bar*h + 4*alpha_bar*h^2/sqrt(T*v_init)"
               " <= 12*sqrt(d)*alpha_bar*X^4*sqrt(U) + 144*alpha_bar*X^7*U/sqrt(T)")),
    claim("D12_ledger", "Appendix D.4", "ledger", "Freedman's bound for D1 + D2 is below U/32",
          when(_SMALL, "sqrt(2*144*alpha_bar^2*X^8*U*ell) <= 17*alpha_bar*X^4*sqrt(ell*U)",
               "17*alpha_bar*X^4*sqrt(ell*U) + 8*sqrt(d)*alpha_bar*X^4*ell*sqrt(U)"
               f" + max(96*alpha_bar*X^8*ell*sqrt(U), 192*alpha_bar*X^7*ell*U^(3/4)) <= {DEVIATIONS['D12']}"),
          when(CALIBRATIONS, f"{DEVIATIONS['D12']} <= U/32")),
    claim("eq47", "(47)", "pathwise", "Z only grows, and its last value bounds the lagged energy",
          on(RUNS, "previous(Z) <= Z", "running(energy_prev) <= 64*alpha_bar^2*previous(Z)")),
    claim("lamdiff", "Appendix D.4", "pathwise", "the change of a stepsize",
          on(RUNS, "abs(lam_prev - lam) <= 3*lam_prev")),
    claim("D3_var", "Appendix D.4", "conditional", "the variance of D3",
          on(STEPS, "mean(D3^2) <= r^2*total(k^2)*energy_prev"),
          when(f"{_SMALL}; 0 <= r <= X; {_LAGGED}",
               "9*r^2*36*X^6*U*energy_prev <= 2^22*d*alpha_bar^2*X^10*ell*U")),
    claim("D3_jump", "Appendix D.4", "conditional", "the increments of D3",
          on(STEPS, "abs(D3) <= 2*r*norm(k)*sqrt(energy_prev)"),
          when(f"{_SMALL}; {_R}; {_H}", "6*r*h*2*sqrt(d)*alpha_bar <= 72*sqrt(d)*alpha_bar*X^5*sqrt(U)")),
    claim("D3_ledger", "Appendix D.4", "ledger", "Freedman's bound for D3 is below U/32",
          when(_SMALL, "sqrt(2*2^22*d*alpha_bar^2*X^10*ell*U*ell) + 2/3*72*sqrt(d)*alpha_bar*X^5*sqrt(U)*ell"
                       f" <= {DEVIATIONS['D3']}"),
          when(CALIBRATIONS, f"{DEVIATIONS['D3']} <= U/32")),
    claim("union", "Appendix D.4", "ledger", "four events fail with probability below delta/2",
          when("0 < delta < 1", "4*exp(-ell) <= delta/2")),
    _residual("P1", f"{_R}; {_V}; {_LAGGED}"),
    _residual("P2", f"{_Z}; 0 <= energy_g <= 4*alpha_bar^2*Z"),
    _residual("P3", f"{_R}; {_LAGGED}; 0 <= energy_change <= 9*energy_prev"),
    _residual("P4", f"{_V}; {_Z}; 0 <= energy_m <= 64*alpha_bar^2*Z"),
    _residual("P5", f"{_V}; T >= 1; 0 <= drift <= 2*e*ell*d*alpha_bar/sqrt(T*v_init)"),
    _residual("P6", _LAGGED, "P6_factor <= 512*X^5*sqrt(U)/alpha_bar",
              left="512*X^5*sqrt(U)/alpha_bar*energy_prev"),
    _residual("P7", f"{_R}; {_T}; {_H}; 0 <= lagged_product <= T*h*2*sqrt(d)*alpha_bar"),
    claim("sumPall", "Lemma D.2", "ledger", "the seven residuals total less than U/32",
          when("", "2^13 + 2^10 + 2^17 + 2^21 + 6 + 2^22 + 12 <= 2^23"),
          when(CALIBRATIONS,
               f"{' + '.join(RESIDUALS.values())} <= 2^23*d*alpha_bar*X^7*ell*U^(3/4) <= U/32")),
    claim("L1", "Lemma D.2, (33)", "ledger", "the start is below U/32, given the stepsize condition",
          when("P >= 4; 1 <= Psi <= P; 0 <= h <= P; v_init >= P^-2; v_prev = v_init; eps > 0; T >= 10;"
               " 0 < alpha_bar <= 2^-100/P^48; E = lam_prev*h^2", "L <= 2*P"),
          when([f"P >= 4; ell >= 1; {case}" for case in (CLASSICAL, GENERAL)], "2*P <= U/32"), erratum=2),
    claim("eq48", "Lemma D.2, (32), (48)", "probabilistic", "no exit, and the energy is at most 4U",
          when("U >= 1; 0 <= L_1 <= U/32; 0 <= residuals <= U/32; 0 <= D12 <= U/32; 0 <= D3 <= U/32",
               "L_1 + residuals + D12 + D3 <= U/2"),
          on(CALIBRATED, "taken(L_next) + running(E)/8 <= U/2", "running(E) <= 4*U")),
    claim("noiseMarkov", "Appendix D.6", "probabilistic", "the noise's energy, by Markov's inequality",
          on(TREE, "expect(above(final(N), 2*variance/delta)) <= delta/2")),
    claim("vmax", "Appendix D.6", "pathwise", "v from the gradients and the noise",
          on(SPLIT_RUNS, "v <= v_init + 2*S + 2*N")),
    claim("deprec", "Appendix D.6", "pathwise", "removing the preconditioner",
          on(SPLIT_RUNS, "S <= W*(eps + sqrt(highest(largest(v_prev))))")),
    claim("young", "Appendix D.6", "algebraic", "Young's inequality",
          when("S >= 0; x real", "x*sqrt(2*S) <= S/2 + x^2")),
    claim("eq17_path", "(17)", "pathwise", "the deterministic core of Theorem B.1",
          on(SPLIT_RUNS, "S <= 2*W*(eps + sqrt(v_init)) + 2*W^2 + 2*W*sqrt(2*N)"),
          when("U_delta >= 1; V_q >= 0; C > 0; eps > 0; v_init > 0; T >= 10; alpha_bar > 0; delta > 0;"
               " W = 4*U_delta/(alpha_bar*sqrt(T)); N = 2*(C + V_q)/delta",
               "2*W*(eps + sqrt(v_init)) + 2*W^2 + 2*W*sqrt(2*N) == bound")),
    claim("thmB1", "Theorem B.1, (15), (16), (17)", "probabilistic", "the high-probability bound",
          on(CALIBRATED, "taken(Psi_next) <= U_delta", "S <= bound")),
    claim("B1_coeffs", "Theorem B.1, (17)", "ledger", "the coefficients at the largest stepsize",
          when(_ENDPOINTS, "term1*sqrt(T) == 2^123*d*scale*(eps + sqrt(v_init))",
               "term2*T == 2^245*d^2*scale^2"),
          when([f"{case}; delta > 0" for case in _ENDPOINTS],
               "term3*sqrt(delta*T) == 2^124*d*scale*sqrt(C + V_q)")),
    claim("B1_cross", "Theorem B.1, (17)", "ledger", "where the first term overtakes the second",
          when(_ENDPOINTS, "(term2/term1)^2*T == 2^244*d^2*scale^2/(eps + sqrt(v_init))^2")),
    claim("eq50", "(4), (50)", "algebraic", "the reciprocal of the largest stepsize",
          when(f"{_BOTH[0]}; 0 < delta < 1", "1/alpha_bar == 2^100*d*P^48"),
          when(f"{_BOTH[1]}; 0 < delta < 1", "1/alpha_bar == 2^100*d*R^48*(1 + log(16) + log(1/delta))")),

    claim("mono17", "(17), Appendix D.7", "algebraic", "at a fixed stepsize the bound decreases in delta",
          when(_FIXED_STEP, "0 <= -derivative(bound, delta)"),
          also(when([f"{case}; delta <= larger < 1" for case in _FIXED_STEP],
                    "at(bound, delta, larger) <= bound"))),
    claim("mono16", "(16), Appendix D.8", "algebraic", "the largest stepsize does not decrease in delta",
          when(f"{_BOTH[0]}; 0 < delta < 1; G_q >= 1", "R == P"),
          when(f"{_BOTH[1]}; 0 < delta < 1", "U_delta == 2^20*P^8", "0 <= derivative(alpha_bar_max, delta)")),
    claim("eq51", "(51)", "algebraic", "the moments of log(1/delta), by parts",
          when("0 < x < 1; s > 0; j >= 1",
               "x*derivative(x^s*log(1/x)^j, x) == x^s*log(1/x)^j*(s - j/log(1/x))"),
          when("0 < x < 1; s > 0", "x*derivative(integral, x) == -x^s*(1 + log(16/x))^8",
               "at(integral, x, 1) == 0", integral=paper.log_moment(8, formula("s"), _X))),
    claim("eq18", "Claim B.1, (18)", "probabilistic", "the printed sums are the integral of (17)",
          when(f"{_BOTH[0]}; alpha_bar > 0", "printed == bound",
               theory=by_name(paper.definitions("Claim B.1")), printed=_PRINTED_18), rests_on="thmB1"),
    claim("moments", "Appendix D.7", "probabilistic", "moments below the second decay at the same rate",
          when([f"{case}; longer >= 1" for case in _FIXED_STEP[:1]],
               "at(bound, T, T*longer) <= bound/sqrt(longer)"),
          sampled(when("0 < x < 1; 1 <= k < 2", "x^(-k/2)*(1 + log(16/x))^(4*k) <= -derivative(integral, x)",
                       integral=paper.log_moment(8, formula("1 - k/2"), _X))), rests_on="thmB1"),
    claim("tailpath", "Theorem B.2, (20)", "pathwise", "for p < 1, every path is polynomially bounded",
          on(_WANDERING, "S <= worst_path")),
    claim("eq19", "Theorem B.2, (19)", "algebraic", "the rare paths cost o(T^(-1/2))",
          when("0 <= p < 1; T >= 1; margin > 0; A_tail = limit + margin",
               "1 + 2*T <= 3*T", "2/(1 - p) - A_tail == -1/2 - margin", limit=paper.A_TAIL_LIMIT)),
    claim("eq20", "Theorem B.2, (20)", "probabilistic", "the closed forms are the integrals of (17)",
          when([f"{case}; 0 < delta_T < 1" for case in _BOTH],
               "derivative(I_1, delta_T) == -U_delta", "derivative(I_2, delta_T) == -U_delta^2",
               "derivative(I_3, delta_T) == -U_delta/sqrt(delta)", "at(I_1 + I_2 + I_3, delta_T, 1) == 0",
               theory=by_name(paper.definitions("Theorem B.2"))), rests_on="thmB1 and tailpath"),
]
