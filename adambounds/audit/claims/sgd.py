"""The proofs of docs/sgd.md: their steps, whole runs on a quadratic, and how the statements are assembled."""

import numpy as np

from adambounds.audit.assembly import statement
from adambounds.audit.claim import Claim, Kind, Part, claim, on, sampled, when
from adambounds.audit.domain import Domain
from adambounds.audit.domains.objectives import at_own_height
from adambounds.audit.domains.runs import clock
from adambounds.audit.language import by_name, formula
from adambounds.audit.scope import PATH, STEP, along
from adambounds.audit.variables import between, magnitude, one_of, signed, whole, zero_or
from adambounds.theory import sgd
from adambounds.theory.assumptions import excess

_STOPPED, _MEAN = by_name(sgd.ROUTES["stopped"]), by_name(sgd.ROUTES["mean"])
_POWERS = ("0 < rho2 < 2", "rho2 = 0", "rho2 = 2", "2 < rho2 <= 6")
_EXCESS = {"psi_G": excess(formula("G^2"), formula("G")), "psi_y": excess(formula("y"), formula("G"))}


def _one_spike(T: int) -> Domain:
    """Every path on L x^2/2, with noise that is u with chance w, has mean 0, and stops once it has been u."""
    fixed = {"T": T, "t": clock(T - 1), "first": along(PATH, np.arange(1, T + 1))}
    paths = Domain(
        f"SGD on a quadratic with one rare spike, T = {T}", {}, _STOPPED, fixed, {PATH: T, STEP: T - 1}
    )
    run = paths.where(
        L0=magnitude(1e-2, 1e2),
        lr_L=magnitude(1e-3, 1.99),
        start=magnitude(1e-2, 1e2),
        u=signed(1e-2, 1e4),
        delta=magnitude(1e-3, 0.9),
        rarity=magnitude(0.1, 10),
        headroom=magnitude(1, 1e3),
        **{"Lp": "L0", "p": "0", "A": "0", "rho1": "1", "B": "1", "rho2": "2", "lr": "lr_L/L"},
        w="min(rarity*delta/T, 1/2)",
        C="u^2*w/(1 - w)",
        gap="L*start^2/2",
        G="headroom*(L0 + Lp)*start",
        chance="(1 - w)^(first - 1)*(1 - above(T, first)*(1 - w))",
        xi="u*(above(first + 1, t) - above(first, t)/(1 - w))",
        theta_next="discounted((1 - lr_L)*previous(0, start) - lr*xi, 1 - lr_L)",
        h="L*previous(theta_next, start)",
        stopped="max(above(L*theta_next^2/2, U), above(running(h^2), T*S_needed))",
        live="1 - previous(highest(stopped))",
        M="final(running(-live*lr*(1 - lr_L)*h*xi))",
        N="final(running(live*lr^2*L*xi^2/2))",
    )
    return run.with_effort(0.3)


def _moments(T: int) -> Domain:
    """The exact mean of S on L x^2/2, with as much noise as Assumption 3.3 allows."""
    run = Domain(f"the exact moments of SGD on a quadratic, T = {T}", {}, _MEAN, {"T": T}, {STEP: T - 1})
    return run.where(
        **dict.fromkeys(("L0", "gap", "C"), magnitude(1e-3, 1e3)),
        A=zero_or(1e-3, 1e2),
        B=magnitude(1, 1e2),
        lr_L=magnitude(1e-4, 4),
        **{"Lp": "L0", "p": "0", "rho1": "1", "rho2": "2", "lr": "lr_L/L", "grad_norm": "sqrt(2*L*gap)"},
        rate="(1 - lr_L)^2 + lr_L^2*(B - 1 + A/(2*L))",
        h_squared="previous(discounted(rate*previous(0, grad_norm^2) + lr_L^2*C, rate), grad_norm^2)",
        mean_S="final(running(h_squared))/T",
    ).with_effort(0.3)


def _psi(square: str) -> list[str]:
    """The proof's bound on the mean of B x^rho2 - x^2, where x^2 has this mean; a formula for each case."""
    x = f"min(sqrt({square}), (B*rho2/2)^(1/(2 - rho2)))"
    return [f"B*{x}^rho2 - {x}^2", "B", f"max(0, B - 1)*{square}", f"max(0, B*G^rho2 - G^2)*{square}/G^2"]


_INPUTS = {
    **dict.fromkeys(("L0", "Lp", "gap", "G", "S", "grad_norm"), magnitude(1e-3, 1e3)),
    **dict.fromkeys(("A", "B", "C"), zero_or(1e-3, 1e3)),
    "T": whole(10, 1e6),
    "delta": magnitude(1e-4, 0.999),
    "lr": magnitude(1e-7, 10),
}

_STOPPED_INPUTS = (
    statement("in probability", sgd.ROUTES["stopped"], ("descent", "height", "locality", "average"))
    .where(**_INPUTS, p=between(0.01, 1.9), rho1=between(0, 3), rho2=between(0.1, 1.9))
    .assuming("c > 0")
)
_BY_POWER = [
    _STOPPED_INPUTS.where(about, rho2=rho2, p=one_of(0, 0.5, 1.5), psi_G=at_G, psi_y=at_y)
    for about, rho2, at_G, at_y in zip(
        _POWERS, (between(0.1, 1.9), "0", "2", between(2.01, 4)), _psi("G^2"), _psi("y"), strict=True
    )
]

_MEAN_INPUTS = statement("in expectation", sgd.ROUTES["mean"], ("scope", "descent", "average")).where(
    **_INPUTS, p="0", rho1=between(0, 1), rho2=between(0, 2)
)
_IN_SCOPE = _MEAN_INPUTS.assuming("c > 0", "T*growth < 100")
_OUT_OF_SCOPE = [
    _MEAN_INPUTS.where("p > 0", p=magnitude(1e-6, 1.9)),
    _MEAN_INPUTS.where(rho1=between(1, 2)).assuming("A > 0", "rho1 > 1"),
    _MEAN_INPUTS.where(rho2=between(2, 3)).assuming("B > 0", "rho2 > 2"),
]


def _step(label: str, kind: Kind, summary: str, *parts: Part) -> Claim:
    return claim(f"sgd.{label}", "SGD bound", kind, summary, *parts)


# fmt: off
CLAIMS = [
    _step("height", "objective", "below the height U, the gradient is at most G",
          on(lambda: at_own_height(_STOPPED), "U <= F")),
    _step("descent", "algebraic", "(D), split into the descent and the terms of M and N",
          when("lr > 0; L_t > 0; h real; xi real; g = h + xi",
               "lr^2*L_t*g^2/2 - lr*h*g"
               " == -lr*(1 - lr*L_t/2)*h^2 - lr*(1 - lr*L_t)*h*xi + lr^2*L_t*xi^2/2"),
          when("L > 0; 0 < lr <= 2/L; 0 < L_t <= L", "(1 - lr*L_t)^2 <= 1", "1 - lr*L/2 <= 1 - lr*L_t/2")),
    _step("variance", "conditional", "the variance, and its mean when the gradient takes two sizes",
          sampled(when([f"B >= 0; G > 0; 0 < high <= G; 0 < low <= high; 0 <= share <= 1;"
                        f" share*high^2 + (1 - share)*low^2 <= y <= G^2; {case}" for case in _POWERS],
                       "B*high^rho2 - high^2 <= psi_G",
                       "share*(B*high^rho2 - high^2) + (1 - share)*(B*low^rho2 - low^2) <= psi_y",
                       **_EXCESS)),
          sampled(when("0 <= p < 2; high > 0; low > 0; 0 <= share <= 1",
                       "share*high^p + (1 - share)*low^p <= (share*high^2 + (1 - share)*low^2)^(p/2)"))),
    _step("event", "algebraic", "while Z <= a + m/2, the noise costs at most a + m, and its steps are short",
          when("m > 0; M real; N >= 0; a >= 0", "M + N <= (N + M^2/(2*m)) + m/2"),
          when("m > 0; a >= 0; L0 > 0; L_t >= L0; 0 <= N <= a + m/2; step = sqrt(2*N/L_t)",
               "step^2 <= (2*a + m)/L0")),
    _step("stopped", "probabilistic", "the moments of M and N, and the theorem in probability",
          on([_one_spike(10).assuming("c > 0", "height > 0")],
             "expect(M^2) <= delta*m^2", "expect(N) <= delta*a", "expect(final(highest(stopped))) <= delta")),
    _step("powers", "conditional", "an exponent below 1 is traded for a linear term",
          sampled(when("x > 0; 0 <= rho <= 1", "x^rho <= rho*x + 1 - rho"))),
    _step("mean", "probabilistic", "the theorem in expectation",
          on([_moments(T).assuming("c > 0") for T in (10, 100)], "mean_S <= S_needed")),
    _step("floor", "probabilistic", "the lower bound, at every constant stepsize",
          on([_moments(T).where(A="0", B="1") for T in (10, 100)], "floor <= mean_S")),

    _step("assembly.stopped", "assembly", "the statement in probability follows from its steps",
          on(_BY_POWER,
             "lr^2/2*T*((L0 + Lp*y^(p/2))*N0 + L*psi_y)/delta <= a",  # E N <= delta a
             "sqrt(lr^2*(N0 + psi_G)*T*S_prime/delta) <= m"),  # E M^2 <= delta m^2
          on(_BY_POWER[0],
             "L0 + Lp*G^p <= L", "c <= 1 - lr*L/2", "A*U^rho1 + C <= N0", "U/(c*lr)/T <= S_needed",
             "(T*S_needed + G^2)/T <= S_prime", "min(T*S_prime, T*G^2)/T <= y",
             "descent == c", "height <= U - (gap + a + m)", "average <= S - S_needed"),
          on(_STOPPED_INPUTS.where("p = 0", p="0"), "U <= G^2/(2*L)"),
          on(_STOPPED_INPUTS, "U <= G*min(G/L, 1/Lp) - L*min(G/L, 1/Lp)^2/2",
             "locality <= 1 - Lp*(lr*G + sqrt(2*(a + m/2)/L0))")),
    _step("assembly.mean", "assembly", "the statement in expectation follows from its steps",
          on(_IN_SCOPE,
             "L == L0 + Lp", "A*rho1 <= A1", "B*(rho2/2) <= B1", "C + A*(1 - rho1) + B*(1 - rho2/2) <= C1",
             "lr^2*L/2*A1 <= growth", "c <= 1 - lr*L/2*B1",
             "(1 + growth)^(T - 1)*gap + W*lr^2*L/2*C1 <= U", "U/(c*lr)/T <= S_needed",
             "floor <= (min(sqrt(2*L*gap), grad_norm)*sqrt((T - 1)*C) - C/2)/T",
             "descent == c", "average <= S - S_needed"),
          on(_IN_SCOPE.assuming("growth > 0"), "((1 + growth)^(T - 1) - 1)/growth <= W"),
          on([_IN_SCOPE.where("A = 0", A="0"), _IN_SCOPE.where("rho1 = 0", rho1="0")], "T - 1 <= W"),
          on(_OUT_OF_SCOPE, "scope <= -1")),
]
